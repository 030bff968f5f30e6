/* How many processes a job gets. */
#include "base/message.h"
#include "base/text.h"
#include "job/job.h"

#include <limits.h>

static int usable_gpus(const struct target *target, const struct survey *survey)
{
    const char *list = env_get(target->spec->variables, "CUDA_VISIBLE_DEVICES");
    list = list ? list : target->spec->gpu_ids;
    return list ? processors_listed_gpus(list, INT_MAX) : survey->processors.gpus;
}

/* The flags have already chosen a part of the slice. A file's count often comes from another
 * machine, so it is not binding. */
static int check_tpu_counts(const struct target *target, struct error *err)
{
    const struct job_spec *spec = target->spec;
    const char *word = spec->nproc_per_node;
    if (text_equal(word, "gpu") || text_equal(word, "cpu")) {
        error_usage(err, "--nproc-per-node is %s, and the job is on a TPU", word);
        return error_hint(err, "use auto for every device, or add --cpu or --multi_gpu");
    }
    int devices = target_devices(target);
    if (spec->num_processes == UNSET && !word && spec->config_processes > 0 &&
        spec->config_processes != devices)
        say("warning: %s: num_processes is %d; using all %d device%s of this slice",
            spec->config_processes_origin, spec->config_processes, devices, text_plural(devices));
    return 0;
}

static int no_gpu(const char *cause, struct error *err)
{
    error_usage(err, "%s, and no GPU was found", cause);
    return error_hint(err, "give the number of processes if there are some, or use --cpu");
}

static int count_as_torchrun(const struct target *target, const struct survey *survey, int gpus,
                             struct error *err)
{
    const struct job_spec *spec = target->spec;
    const char *word = spec->nproc_per_node;
    if (spec->processes_per_host > 0)
        return spec->processes_per_host;
    if (text_equal(word, "cpu") || (text_equal(word, "auto") && gpus == 0))
        return survey->processors.cpus;
    return gpus > 0 ? gpus : no_gpu("--nproc-per-node is gpu", err);
}

/* With no flag and no config, Accelerate takes every GPU. So do we, unless one process would. */
static bool wants_every_gpu(const struct target *target, const struct traits *traits)
{
    return target->spec->device == DEVICE_GPU ||
           (target->spec->may_take_every_gpu && traits_framework(traits) == &TORCH_XLA &&
            !traits->spawns);
}

/* Over all hosts; or -1. */
static int count_off_tpu(const struct target *target, const struct survey *survey, int gpus,
                         struct error *err)
{
    const struct job_spec *spec = target->spec;
    enum device device = target->device;
    int hosts = (int)target->hosts.count;
    if (spec->nproc_per_node) {
        int each = count_as_torchrun(target, survey, gpus, err);
        return each < 0 ? -1 : each * hosts;
    }
    if (device == DEVICE_ANY && spec->num_processes > hosts && !spec->is_torchruns) {
        error_usage(err, "--num_processes is %d, and this machine has no TPU or GPU",
                    spec->num_processes);
        return error_hint(err, "add --cpu, or --virtual TYPE");
    }
    if (spec->num_processes != UNSET)
        return spec->num_processes;
    if (spec->config_processes > 0 && (device == DEVICE_CPU || target->spec->device == DEVICE_GPU))
        return spec->config_processes;
    if (spec->config_processes > hosts)
        say("warning: %s: num_processes is not used, since distributed_type names no device",
            spec->config_processes_origin);
    if (device != DEVICE_GPU || !wants_every_gpu(target, &survey->script.traits))
        return hosts;
    if (gpus == 0 && target->spec->device == DEVICE_GPU)
        return no_gpu("one process for each GPU was asked for", err);
    return gpus > 0 ? gpus * hosts : hosts;
}

/* Processes may share a GPU, and some kinds of GPU go uncounted, so this is no error. */
static void check_gpus(const struct target *target, const struct survey *survey,
                       const struct request *request)
{
    int each = request->num_processes / (int)target->hosts.count;
    int gpus = survey->processors.gpus > 0 ? request->gpus : 0;
    if (request->device == DEVICE_GPU && each > gpus && !target->spec->dry_run)
        say("warning: a host gets %d process%s, and %d GPU%s can be used", each,
            each == 1 ? "" : "es", gpus, text_plural(gpus));
}

/* Given a rank, even that of a lone process, Accelerate and Trainer wrap the model in DDP. */
static bool is_better_alone(const struct traits *traits)
{
    return traits_framework(traits) == &TORCH_XLA && !traits->needs_ranks;
}

int processes_count(const struct target *target, const struct survey *survey,
                    struct request *request, struct error *err)
{
    if (request->device == DEVICE_TPU)
        return check_tpu_counts(target, err);
    request->gpus = request->device == DEVICE_CPU ? 0 : usable_gpus(target, survey);
    request->num_processes = count_off_tpu(target, survey, request->gpus, err);
    if (request->num_processes < 0)
        return -1;
    request->has_ranks =
        request->num_processes > 1 ||
        (request->device == DEVICE_CPU && !is_better_alone(&survey->script.traits)) ||
        target->spec->device == DEVICE_GPU || target->spec->is_torchruns;
    check_gpus(target, survey, request);
    return 0;
}
