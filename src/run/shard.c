#include "run/shard.h"

#include "run/launch_fit.h"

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

static int read_flags(const struct run *run, struct request *request, struct error *err)
{
    const struct options *options = &run->call->options;
    if (!options->shard && !options->gradient_checkpointing)
        return 0;
    if (check_script(request, options->shard ? "--shard" : "--gradient-checkpointing", err) < 0)
        return -1;
    request->shard =
        (struct shard_request){.is_wanted = true, .checkpoints = options->gradient_checkpointing};
    if (options->shard && !sharding_by_name(options->shard, &request->shard.sharding))
        launch_fit_choose(run, request);
    return 0;
}

int shard_choose(const struct run *run, struct request *request, struct error *err)
{
    if (read_flags(run, request, err) < 0)
        return -1;
    launch_fit_warn(run, request);
    return 0;
}
