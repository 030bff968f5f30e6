/* What --shard, or a config for FSDP or ZeRO, asks of a launch. */
#include "base/message.h"
#include "estimate/forecast.h"
#include "job/job.h"

static bool is_on_torch_tpu(const struct request *request)
{
    return traits_framework(&request->traits) == &TORCH_TPU;
}

static bool is_on_torch(const struct request *request)
{
    return traits_framework(&request->traits) == &TORCH_XLA || is_on_torch_tpu(request);
}

static int check_script(const struct request *request, const char *flag, struct error *err)
{
    const struct framework *framework = traits_framework(&request->traits);
    if (request->device != DEVICE_TPU) {
        error_usage(err, "%s works through torch_xla or TorchTPU, and so needs a TPU", flag);
        return error_hint(err, "use --use_fsdp on GPUs, or try the job with --virtual v5e-4");
    }
    if (request->kind == PROGRAM_EXECUTABLE)
        return error_usage(err, "%s needs a Python script, so it excludes --no_python", flag);
    if (!is_on_torch(request) && framework != &UNKNOWN_FRAMEWORK) {
        return error_usage(err, "%s is for Trainer and Accelerate; this script uses %s", flag,
                           framework->title);
    }
    bool is_per_device = is_on_torch_tpu(request);
    if (request->traits.spawns) {
        error_usage(err, "%s needs %s, but the script starts its own (%s)", flag,
                    is_per_device ? "to start the processes" : "one process on each host",
                    request->traits.spawns);
        return error_hint(err, "call its training function directly");
    }
    if (request->model == (is_per_device ? MODEL_HOST : MODEL_CHIP))
        return error_usage(err, "%s needs one process %s", flag,
                           is_per_device
                               ? "for each device under TorchTPU, not --process-model host"
                               : "on each host, not --process-model chip");
    return 0;
}

static void take(const struct target *target, const char *name, bool checkpoints,
                 struct request *request)
{
    request->shard = (struct shard_request){
        .is_wanted = true, .uses_spmd = !is_on_torch_tpu(request), .checkpoints = checkpoints};
    if (name && !sharding_by_name(name, &request->shard.sharding))
        forecast_choose_sharding(target, request);
}

/* Why the config's sharding is not carried out, or NULL. */
static const char *obstacle(struct arena *arena, const struct request *request)
{
    struct error err = {0};
    if (check_script(request, "--shard", &err) < 0)
        return arena_strdup(arena, err.message);
    if (request->traits.uses_spmd)
        return arena_printf(arena, "the script uses SPMD itself (%s)", request->traits.uses_spmd);
    if (!is_on_torch(request))
        return "the script is not seen to use Trainer or Accelerate";
    return NULL;
}

/* Returns whether it has set `request->shard`. */
static bool follow_config(const struct target *target, struct request *request)
{
    const struct job_spec *spec = target->spec;
    if (!spec->config_shard || spec->shard)
        return false;
    const char *flags = sharding_flags(target->arena, spec->config_shard, spec->config_checkpoints);
    const char *why_not = obstacle(target->arena, request);
    if (why_not) {
        say("warning: %s: distributed_type %s would be %s on a TPU, but slicerun shards nothing: "
            "%s",
            spec->config_shard_origin, spec->config_shard_type, flags, why_not);
        return false;
    }
    say("%s: on a TPU, distributed_type %s is taken as %s", spec->config_shard_origin,
        spec->config_shard_type, flags);
    take(target, spec->config_shard, spec->config_checkpoints || spec->gradient_checkpointing,
         request);
    return true;
}

static int read_flags(const struct target *target, struct request *request, struct error *err)
{
    const struct job_spec *spec = target->spec;
    if (!spec->shard && !spec->gradient_checkpointing)
        return 0;
    if (check_script(request, spec->shard ? "--shard" : "--gradient-checkpointing", err) < 0)
        return -1;
    take(target, spec->shard, spec->gradient_checkpointing, request);
    return 0;
}

static void mention_script_flags(struct arena *arena, const struct request *request)
{
    const char *flag = script_arguments_read(arena, request->command).gpu_sharding;
    if (flag && is_on_torch(request))
        say("Trainer's %s is for GPUs; on a TPU, leave it out%s", flag,
            request->shard.is_wanted ? "" : " and launch with --shard auto");
}

/* The flag says that a script of no known framework is PyTorch's. */
static void choose_backend(const struct survey *survey, struct request *request)
{
    struct traits traits = request->traits;
    traits.imports_torch = true;
    traits_choose_backend(&traits, survey->frameworks);
    request->traits.frameworks = traits.frameworks;
}

int shard_choose(const struct target *target, const struct survey *survey, struct request *request,
                 struct error *err)
{
    bool is_on_tpu = request->device == DEVICE_TPU;
    if (is_on_tpu && (target->spec->shard || target->spec->gradient_checkpointing))
        choose_backend(survey, request);
    if (!(is_on_tpu && follow_config(target, request)) && read_flags(target, request, err) < 0)
        return -1;
    if (is_on_tpu)
        mention_script_flags(target->arena, request);
    forecast_warn(target, request);
    return 0;
}
