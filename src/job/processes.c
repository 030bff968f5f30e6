#include "job/processes.h"

#include "base/text.h"
#include "job/device.h"

#include <limits.h>

static int usable_gpus(const struct run *run, const struct survey *survey)
{
    const char *list = env_get(run->user_env, "CUDA_VISIBLE_DEVICES");
    list = list ? list : device_gpu_ids(&run->call->options, &run->config);
    return list ? processors_listed_gpus(list, INT_MAX) : survey->processors.gpus;
}

void processes_take_gpus(struct run *run, const struct survey *survey)
{
    if (run->target.device == DEVICE_ANY && survey->processors.gpus > 0)
        run->target.device = DEVICE_GPU;
}

/* The flags have already chosen a part of the slice. A file's count often comes from another
 * machine, so it is not binding. */
static int check_tpu_counts(const struct run *run, struct error *err)
{
    const struct options *options = &run->call->options;
    const struct config *config = &run->config;
    const char *word = options->torchrun.nproc_per_node;
    if (text_equal(word, "gpu") || text_equal(word, "cpu")) {
        error_usage(err, "--nproc-per-node is %s, and the job is on a TPU", word);
        return error_hint(err, "use auto for every device, or add --cpu or --multi_gpu");
    }
    int devices = target_devices(&run->target);
    if (options->num_processes == OPTION_UNSET && !word && config->num_processes > 0 &&
        config->num_processes != devices)
        say("warning: %s:%d: num_processes is %d; using all %d device%s of this slice",
            config->path, config->num_processes_line, config->num_processes, devices,
            text_plural(devices));
    return 0;
}

static int no_gpu(const char *cause, struct error *err)
{
    error_usage(err, "%s, and no GPU was found", cause);
    return error_hint(err, "give the number of processes if there are some, or use --cpu");
}

static int count_as_torchrun(const struct run *run, const struct survey *survey, int gpus,
                             struct error *err)
{
    const struct options *options = &run->call->options;
    const char *word = options->torchrun.nproc_per_node;
    if (options->processes_per_host > 0)
        return options->processes_per_host;
    if (text_equal(word, "cpu") || (text_equal(word, "auto") && gpus == 0))
        return survey->processors.cpus;
    return gpus > 0 ? gpus : no_gpu("--nproc-per-node is gpu", err);
}

/* With no flag and no config, Accelerate takes every GPU. So do we, unless one process would. */
static bool wants_every_gpu(const struct run *run, const struct traits *traits)
{
    return run->target.needs_gpus ||
           (!run->config.path && !run->call->options.torchrun.is_used &&
            traits_framework(traits) == FRAMEWORK_TORCH && !traits->spawns);
}

/* Over all hosts; or -1. */
static int count_off_tpu(const struct run *run, const struct survey *survey, int gpus,
                         struct error *err)
{
    const struct options *options = &run->call->options;
    const struct config *config = &run->config;
    enum device device = run->target.device;
    int hosts = (int)run->target.hosts.count;
    if (options->torchrun.nproc_per_node) {
        int each = count_as_torchrun(run, survey, gpus, err);
        return each < 0 ? -1 : each * hosts;
    }
    if (device == DEVICE_ANY && options->num_processes > hosts && !options->torchrun.is_used) {
        error_usage(err, "--num_processes is %d, and this machine has no TPU or GPU",
                    options->num_processes);
        return error_hint(err, "add --cpu, or --virtual TYPE");
    }
    if (options->num_processes != OPTION_UNSET)
        return options->num_processes;
    if (config->num_processes > 0 && (device == DEVICE_CPU || run->target.needs_gpus))
        return config->num_processes;
    if (config->num_processes > hosts)
        say("warning: %s:%d: num_processes is not used, since distributed_type names no device",
            config->path, config->num_processes_line);
    if (device != DEVICE_GPU || !wants_every_gpu(run, &survey->script.traits))
        return hosts;
    if (gpus == 0 && run->target.needs_gpus)
        return no_gpu("one process for each GPU was asked for", err);
    return gpus > 0 ? gpus * hosts : hosts;
}

/* Processes may share a GPU, and some kinds of GPU go uncounted, so this is no error. */
static void check_gpus(const struct run *run, const struct survey *survey,
                       const struct request *request)
{
    int each = request->num_processes / (int)run->target.hosts.count;
    int gpus = survey->processors.gpus > 0 ? request->gpus : 0;
    if (request->device == DEVICE_GPU && each > gpus && !run->call->options.dry_run)
        say("warning: a host gets %d process%s, and %d GPU%s can be used", each,
            each == 1 ? "" : "es", gpus, text_plural(gpus));
}

/* Given a rank, even that of a lone process, Accelerate and Trainer wrap the model in DDP. */
static bool is_better_alone(const struct traits *traits)
{
    return traits_framework(traits) == FRAMEWORK_TORCH && !traits->needs_ranks;
}

int processes_count(const struct run *run, const struct survey *survey, struct request *request,
                    struct error *err)
{
    if (request->device == DEVICE_TPU)
        return check_tpu_counts(run, err);
    request->gpus = request->device == DEVICE_CPU ? 0 : usable_gpus(run, survey);
    request->num_processes = count_off_tpu(run, survey, request->gpus, err);
    if (request->num_processes < 0)
        return -1;
    request->has_ranks =
        request->num_processes > 1 ||
        (request->device == DEVICE_CPU && !is_better_alone(&survey->script.traits)) ||
        run->target.needs_gpus || run->call->options.torchrun.is_used;
    check_gpus(run, survey, request);
    return 0;
}
