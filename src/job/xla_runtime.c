#include "base/message.h"
#include "base/text.h"
#include "framework/packages/packages.h"
#include "job/job.h"

#include <strings.h>

static void drop_xrt(struct arena *arena, struct env env, struct env *edits)
{
    struct strings names = {0};
    for (size_t i = 0; i < env.count; i++) {
        struct env_var var = env.vars[i];
        if (!text_is_empty(var.value) &&
            (text_after(var.name, "XRT_") ||
             (text_equal(var.name, "PJRT_DEVICE") && strcasecmp(var.value, "XRT") == 0))) {
            strings_push(arena, &names, var.name);
            env_set(arena, edits, var.name, NULL);
        }
    }
    if (names.count > 0)
        say("warning: XRT is asked for (%s), and it is gone: torch_xla 2.1 had its last build, and "
            "later ones use PJRT, which needs none of its settings",
            strings_join(arena, names, ", "));
}

int xla_runtime_choose(const struct target *target, const struct survey *survey,
                       struct request *request, struct error *err)
{
    struct arena *arena = target->arena;
    struct env env = {0};
    env_apply(arena, &env, target->env);
    env_apply(arena, &env, target->spec->variables);
    drop_xrt(arena, env, &request->settings);

    const char *version = survey->torch_xla_version;
    const char *asked = env_get(env, "PJRT_DEVICE");
    bool asks_for_gpu = text_equal(asked, "CUDA") || text_equal(asked, "GPU");
    if (asks_for_gpu && request->device == DEVICE_TPU)
        say("overriding PJRT_DEVICE=%s from the environment, since the job is on a TPU", asked);
    bool is_enabled = true;
    if (env_get(env, "USE_TORCH_XLA"))
        text_to_bool(env_get(env, "USE_TORCH_XLA"), &is_enabled);
    if (!version || !is_enabled || !(asks_for_gpu || (request->device == DEVICE_GPU && !asked)))
        return 0;

    if (version_compare(version, "2.9.dev0") < 0) {
        say("setting PJRT_DEVICE=CUDA for torch_xla %s%s", version,
            text_equal(asked, "GPU") ? "; GPU is its old name" : "");
        int each = request->num_processes / (int)target->hosts.count;
        int devices = request->has_ranks || request->gpus == 0 ? each : request->gpus;
        env_set(arena, &request->settings, "PJRT_DEVICE", "CUDA");
        env_set_int(arena, &request->defaults, "GPU_NUM_DEVICES", devices);
    } else if (asks_for_gpu) {
        error_usage(err, "PJRT_DEVICE is %s, and torch_xla %s has no GPU runtime: 2.8 had the last",
                    asked, version);
        return error_hint(err, "unset PJRT_DEVICE to use PyTorch's own CUDA, or install 2.8");
    } else if (!env_get(env, "USE_TORCH_XLA")) {
        say("torch_xla %s has no GPU runtime; setting USE_TORCH_XLA=0, so that Accelerate does not "
            "train on the CPU with it",
            version);
        env_set(arena, &request->settings, "USE_TORCH_XLA", "0");
    }
    return 0;
}
