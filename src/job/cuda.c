/* Scripts that were written for CUDA: what --map-cuda asks of a launch, and who is told of it. */
#include "base/message.h"
#include "job/job.h"

static int check_place(const struct target *target, const struct survey *survey, struct error *err)
{
    if (target->device != DEVICE_TPU) {
        error_usage(err, "--map-cuda puts a TPU in CUDA's place, and this job has no TPU");
        return error_hint(err, "leave out --map-cuda, or try the job with --virtual v5e-4");
    }
    const struct shape *shape = &target->slices->shape;
    if (generation_devices_per_node(shape->generation) > 1) {
        error_usage(err, "--map-cuda works through TorchTPU, which cannot use a %s",
                    shape_type(shape).text);
        return error_hint(err, "use a v5e, v5p, v6e or tpu7x");
    }
    bool has_seen_hosts = !target->spec->dry_run || target->remote_count == 0;
    if (has_seen_hosts && survey->frameworks && !(survey->frameworks & framework_bit(&TORCH_TPU))) {
        error_usage(err, "--map-cuda works through TorchTPU, and %s lacks it", survey->python);
        return error_hint(err, "run `pip install torch-tpu` in an environment without torch_xla, "
                               "and name its interpreter with --python");
    }
    return 0;
}

static int check_script(const struct request *request, struct error *err)
{
    const struct traits *traits = &request->traits;
    if (request->kind == PROGRAM_EXECUTABLE)
        return error_usage(err, "--map-cuda needs a Python script, so it excludes --no_python");
    if (traits_framework(traits) == &JAX)
        return error_usage(err, "--map-cuda is for PyTorch; this script uses JAX");
    const char *of_xla = traits->spawns ? traits->spawns : traits->uses_spmd;
    if (of_xla && !traits_use(traits, &TORCH_TPU)) {
        error_usage(err, "--map-cuda works through TorchTPU; this script needs torch_xla (%s)",
                    of_xla);
        return error_hint(err, "leave out --map-cuda");
    }
    return 0;
}

int cuda_map(const struct target *target, const struct survey *survey, struct request *request,
             struct error *err)
{
    if (!target->spec->map_cuda)
        return 0;
    if (check_place(target, survey, err) < 0 || check_script(request, err) < 0)
        return -1;
    struct traits *traits = &request->traits;
    traits->frameworks = framework_bit(&TORCH_TPU);
    if (!traits->spawns)
        traits->spawns = traits->spawns_for_gpus;
    return 0;
}

static void warn_of_lone_processes(const struct traits *traits, const struct plan *plan)
{
    if (plan->count == 1 || traits->needs_ranks || traits->spawns || traits->finds_any_device)
        return;
    say("warning: the script is not seen to start a process group, so each of its %zu processes "
        "may train alone on all the data",
        plan->count);
    say("hint: a script for one GPU needs --num_processes 1");
}

/* Only warnings: the script may have replaced these names, which no reading of it would show. */
void cuda_warn(const struct request *request, const struct plan *plan)
{
    const struct traits *traits = &request->traits;
    if (traits->needs_gpu) {
        say("warning: the script has code that needs CUDA itself, which --map-cuda cannot stand in "
            "for: %s",
            traits->needs_gpu);
        say("hint: use PyTorch's own operations there, such as scaled_dot_product_attention");
    }
    if (request->spec->map_cuda) {
        warn_of_lone_processes(traits, plan);
    } else if (traits->needs_cuda) {
        say("warning: the script has code that needs CUDA, which a TPU lacks: %s",
            traits->needs_cuda);
        say("hint: add --map-cuda to run it through TorchTPU; or use accelerator.device for the "
            "device, and put the rest under `if torch.cuda.is_available()`");
    } else if (traits->asks_for_cuda && traits_use(traits, &TORCH_TPU)) {
        say("warning: the script looks for CUDA and for no TPU, so it may train on the CPU: %s",
            traits->asks_for_cuda);
        say("hint: add --map-cuda to give it the TPU in CUDA's place");
    }
}
