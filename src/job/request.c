#include "base/escape.h"
#include "base/message.h"
#include "base/text.h"
#include "estimate/forecast.h"
#include "framework/xla_flags.h"
#include "hosts/source.h"
#include "io/net.h"
#include "job/job.h"
#include "topology/tpu_env.h"
#include "topology/variables.h"
#include "virtual/pod/compiler.h"

#include <time.h>

enum { PART_COORDINATOR_PORT = 8490 };

/* Jobs that share this machine must not share ports. Across machines they must be agreed on. */
static int choose_ports(const struct target *target, struct request *request, struct error *err)
{
    const struct job_spec *spec = target->spec;
    bool is_alone = !spec->dry_run && target->remote_count == 0 &&
                    (target->source->is_virtual || target->hosts.count == 1);
    int port = spec->main_process_port;
    const struct slice *slice = target->slices;
    int offset = tpu_env_port_offset(slice);
    /* The usual one is also that of chip 6, which may be another job's. */
    int coordinator_port =
        slice->part.chips ? PART_COORDINATOR_PORT + offset : DEFAULT_COORDINATOR_PORT;
    request->master_port = port > 0   ? port
                           : is_alone ? net_free_port(err)
                                      : DEFAULT_MASTER_PORT + offset;
    do {
        request->coordinator_port = is_alone ? net_free_port(err) : coordinator_port;
    } while (is_alone && request->coordinator_port > 0 &&
             request->coordinator_port == request->master_port);
    return request->master_port < 0 || request->coordinator_port < 0 ? -1 : 0;
}

static bool starts_with_any(const char *name, struct strings prefixes)
{
    for (size_t i = 0; i < prefixes.count; i++) {
        if (text_after(name, prefixes.items[i]))
            return true;
    }
    return false;
}

static bool is_framework_setting(const char *name)
{
    return starts_with_any(name, STRINGS("XLA_", "PT_XLA_", "TORCH_TPU_", "JAX_", "LIBTPU_",
                                         "ACCELERATE_", "KERAS_BACKEND"));
}

/* The hosts of one pod are alike, so what holds for this one's paths and runtime holds for all. */
static bool is_pod_setting(const char *name)
{
    if (variable_places_process(name) ||
        (variable_describes_slice(name) && !text_after(name, "MEGASCALE_")))
        return false;
    return starts_with_any(name, STRINGS("TPU_", "MEGASCALE_", "ENABLE_ICI_", "HF_")) ||
           strings_contain(STRINGS("PATH", "PYTHONPATH", "LD_LIBRARY_PATH"), name);
}

static bool is_credential(const char *name)
{
    return text_ends_with(name, "_TOKEN") || text_ends_with(name, "_KEY") ||
           text_ends_with(name, "_SECRET") || text_ends_with(name, "_PASSWORD");
}

/* A framework's settings must be the same on every host. Launched from a worker, whose own tasks
 * inherit the whole shell, so must more. Nothing else leaves this machine unasked. */
static struct env forwarded_variables(const struct target *target)
{
    struct arena *arena = target->arena;
    struct env forwarded = {0};
    struct strings withheld = {0};
    for (size_t i = 0; i < target->env.count && target->remote_count > 0; i++) {
        struct env_var var = target->env.vars[i];
        bool is_pods = target->source->is_here && is_pod_setting(var.name);
        if (is_framework_setting(var.name) || (is_pods && !is_credential(var.name)))
            env_set(arena, &forwarded, var.name, var.value);
        else if (is_pods && !env_get(target->spec->variables, var.name))
            strings_push(arena, &withheld, var.name);
    }
    if (withheld.count > 0 && !target->is_restarting)
        say("warning: only this host gets %s from your shell; --env NAME sends it to the others",
            escape_controls(arena, strings_join(arena, withheld, ", ")));
    return forwarded;
}

/* JAX aborts on them. With torch_xla, they may only have no effect. */
static int check_xla_flags(const struct target *target, const struct traits *traits,
                           struct error *err)
{
    const struct job_spec *spec = target->spec;
    struct arena *arena = target->arena;
    const char *names = xla_flags_of_libtpu(arena, target_variable(target, "XLA_FLAGS"));
    bool is_on_tpu = target->device == DEVICE_TPU;
    bool is_jax = traits_framework(traits) == &JAX;
    if (!names || (!is_on_tpu && !is_jax))
        return 0;
    names = escape_controls(arena, names);
    if (is_jax && is_on_tpu && !spec->no_checks && !spec->dry_run) {
        error_usage(err, "XLA_FLAGS has %s, which only libtpu knows, so JAX would abort", names);
        return error_hint(err, XLA_FLAGS_ADVICE ", or add --no-checks to launch all the same");
    }
    say("warning: XLA_FLAGS has %s, which only libtpu knows, so the job may abort", names);
    say("hint: " XLA_FLAGS_ADVICE);
    return 0;
}

/* Nothing can be planned for it, so the script runs as it would by itself. */
static int check_unknown_tpu(const struct target *target, struct error *err)
{
    const struct job_spec *spec = target->spec;
    const char *evidence = target->slices->unknown_tpu;
    if (!evidence)
        return 0;
    if (spec->shard || (spec->num_processes > (int)target->hosts.count && !spec->is_torchruns))
        return slice_refuse_unknown(target->slices, err);
    say("warning: this TPU is of a generation that slicerun does not know (%s), so the script "
        "gets no TPU variables, and may use only some of the devices",
        escape_controls(target->arena, evidence));
    if (target->hosts.count == 1)
        say("hint: upgrade slicerun; on a pod, name every host with --hosts");
    return 0;
}

static void add_cpu_defaults(const struct target *target, const struct survey *survey,
                             struct request *request)
{
    struct arena *arena = target->arena;
    int each = request->num_processes / (int)target->hosts.count;
    if (each > 0 && survey->processors.cores / each > 1)
        env_set_int(arena, &request->defaults, "OMP_NUM_THREADS", survey->processors.cores / each);
    env_set(arena, &request->defaults, "KMP_BLOCKTIME", "1");
    if (each == 1) /* several processes would all be bound to the same cores */
        env_set(arena, &request->defaults, "KMP_AFFINITY", "granularity=fine,compact,1,0");
}

/* Off a TPU, Accelerate's launcher spells out its defaults. torchrun knows none of them. */
static void add_settings(const struct target *target, const struct survey *survey,
                         struct request *request)
{
    const struct job_spec *spec = target->spec;
    struct arena *arena = target->arena;
    bool is_on_tpu = request->device == DEVICE_TPU;
    struct strings warnings = is_on_tpu ? spec->warnings_on_tpu : spec->warnings_off_tpu;
    for (size_t i = 0; i < warnings.count; i++)
        say("warning: %s", warnings.items[i]);
    if (!is_on_tpu && spec->gpu_ids)
        env_set(arena, &request->settings, "CUDA_VISIBLE_DEVICES", spec->gpu_ids);
    if (!is_on_tpu)
        env_apply(arena, &request->defaults, spec->defaults_off_tpu);
    if (request->device == DEVICE_CPU && !spec->is_torchruns)
        add_cpu_defaults(target, survey, request);
    env_apply(arena, &request->settings, spec->settings);
    env_apply(arena, &request->defaults, spec->defaults);
}

int request_make(const struct target *target, const struct survey *survey, struct request *request,
                 struct error *err)
{
    const struct job_spec *spec = target->spec;
    *request = (struct request){.spec = spec,
                                .device = target->device,
                                .model = spec->model,
                                .kind = spec->kind,
                                .command = spec->command,
                                .traits = survey->script.traits,
                                .python = survey->python,
                                .boot = survey->boot,
                                .stores_bf16 = precision_needs_bf16_variable(spec),
                                .coordinator_address = target->share.first_in_scheduler,
                                .start_time = spec->dry_run ? 0 : time(NULL),
                                .forwarded = forwarded_variables(target),
                                .inherited = target->inherited};
    if (target->device == DEVICE_TPU)
        traits_choose_backend(&request->traits, survey->frameworks);
    if (check_unknown_tpu(target, err) < 0 || check_xla_flags(target, &request->traits, err) < 0 ||
        processes_count(target, survey, request, err) < 0)
        return -1;
    add_settings(target, survey, request);
    if (xla_runtime_choose(target, survey, request, err) < 0)
        return -1;
    return choose_ports(target, request, err);
}

int request_plan(const struct target *target, const struct request *request, struct plan *plan,
                 struct error *err)
{
    const struct pod *pod = &target->pod;
    if (plan_job(target->arena, target->slices, target->slice_count, request, plan, err) < 0)
        return -1;
    /* Otherwise every rank would report it, after its imports. */
    if (pod->pid > 0 && traits_framework(&request->traits) != &UNKNOWN_FRAMEWORK &&
        !compiler_provide(target->arena, pod->options.pythons, err))
        return -1;
    return 0;
}
