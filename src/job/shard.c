#include "job/shard.h"

#include "cli/options/config_sharding.h"
#include "estimate/arguments.h"
#include "job/launch_fit.h"

static int check_script(const struct request *request, const char *flag, struct error *err)
{
    enum framework framework = traits_framework(&request->traits);
    if (request->device != DEVICE_TPU) {
        error_usage(err, "%s works through torch_xla, and so needs a TPU", flag);
        return error_hint(err, "use --use_fsdp on GPUs, or try the job with --virtual v3-8");
    }
    if (request->kind == PROGRAM_EXECUTABLE)
        return error_usage(err, "%s needs a Python script, so it excludes --no_python", flag);
    if (framework == FRAMEWORK_JAX || framework == FRAMEWORK_TORCH_TPU) {
        return error_usage(err,
                           "%s is for Trainer and Accelerate on torch_xla; this script uses %s",
                           flag, framework == FRAMEWORK_JAX ? "JAX" : "TorchTPU");
    }
    if (request->traits.spawns) {
        error_usage(err, "%s needs one process on each host, but the script starts its own (%s)",
                    flag, request->traits.spawns);
        return error_hint(err, "call its training function directly");
    }
    if (request->model == MODEL_CHIP)
        return error_usage(err, "%s needs one process on each host, not --process-model chip",
                           flag);
    return 0;
}

static void take(const struct run *run, const char *name, bool checkpoints, struct request *request)
{
    request->shard = (struct shard_request){.is_wanted = true, .checkpoints = checkpoints};
    if (name && !sharding_by_name(name, &request->shard.sharding))
        launch_fit_choose(run, request);
}

/* Why the config's sharding is not carried out, or NULL. */
static const char *obstacle(struct arena *arena, const struct request *request)
{
    struct error err = {0};
    if (check_script(request, "--shard", &err) < 0)
        return arena_strdup(arena, err.message);
    if (request->traits.uses_spmd)
        return arena_printf(arena, "the script uses SPMD itself (%s)", request->traits.uses_spmd);
    if (traits_framework(&request->traits) != FRAMEWORK_TORCH)
        return "the script is not seen to use Trainer or Accelerate";
    return NULL;
}

/* Returns whether it has set `request->shard`. */
static bool follow_config(const struct run *run, struct request *request)
{
    struct arena *arena = run->call->arena;
    const struct options *options = &run->call->options;
    const struct config *config = &run->config;
    struct config_sharding wanted = config_sharding(arena, config);
    if (wanted.lost.count > 0)
        say("warning: %s: a TPU job goes without %s", config->path,
            strings_join(arena, wanted.lost, ", "));
    if (!wanted.name || options->shard)
        return false;
    const char *flags = config_sharding_flags(arena, wanted);
    const char *why_not = obstacle(arena, request);
    if (why_not) {
        say("warning: %s:%d: distributed_type %s would be %s on a TPU, but slicerun shards "
            "nothing: %s",
            config->path, config->distributed_type_line, config->distributed_type_name, flags,
            why_not);
        return false;
    }
    say("%s:%d: on a TPU, distributed_type %s is taken as %s", config->path,
        config->distributed_type_line, config->distributed_type_name, flags);
    take(run, wanted.name, wanted.checkpoints || options->gradient_checkpointing, request);
    return true;
}

static int read_flags(const struct run *run, struct request *request, struct error *err)
{
    const struct options *options = &run->call->options;
    if (!options->shard && !options->gradient_checkpointing)
        return 0;
    if (check_script(request, options->shard ? "--shard" : "--gradient-checkpointing", err) < 0)
        return -1;
    take(run, options->shard, options->gradient_checkpointing, request);
    return 0;
}

static void mention_script_flags(struct arena *arena, const struct request *request)
{
    const char *flag = script_arguments_read(arena, request->command).gpu_sharding;
    if (flag && traits_framework(&request->traits) == FRAMEWORK_TORCH)
        say("Trainer's %s is for GPUs; on a TPU, leave it out%s", flag,
            request->shard.is_wanted ? "" : " and launch with --shard auto");
}

int shard_choose(const struct run *run, struct request *request, struct error *err)
{
    bool is_on_tpu = request->device == DEVICE_TPU;
    if (!(is_on_tpu && follow_config(run, request)) && read_flags(run, request, err) < 0)
        return -1;
    if (is_on_tpu)
        mention_script_flags(run->call->arena, request);
    launch_fit_check(run, request);
    return 0;
}
