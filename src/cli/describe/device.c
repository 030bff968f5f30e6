/* Which kind of device the flags or the config ask for, and how many. */
#include "cli/describe/describe.h"

#include "base/text.h"
#include "machine/machine.h"
#include "plan/sharding.h"
#include "topology/pci.h"

/* A flag that names the device overrides the file, which exec has no use for. */
static bool config_decides(const struct description *d)
{
    const struct options *options = &d->options;
    if (options->job.shard && config_is_for_sharding(&d->config))
        return false;
    return !options->cpu && !options->tpu && !options->multi_gpu && !options->use_fsdp &&
           !options->job.virtual_type && !options->job.accelerator_type &&
           !options->job.tpu_names.count && (d->call->command->bit & (FOR_LAUNCH | FOR_TEST));
}

static bool is_fsdp(const struct config *config)
{
    return text_equal(config->distributed_type_name, "FSDP");
}

static bool is_for_gpus(const struct config *config)
{
    return config->distributed_type == DISTRIBUTED_MULTI_GPU || is_fsdp(config);
}

static int check_config_device(const struct description *d, struct error *err)
{
    const struct invocation *call = d->call;
    const struct config *config = &d->config;
    const char *type = config->distributed_type_name;
    int line = config->distributed_type_line;
    if (config->use_cpu && (config->distributed_type == DISTRIBUTED_XLA || is_for_gpus(config))) {
        error_usage(err, "%s:%d asks for %s, but use_cpu is true", config->path, line,
                    is_for_gpus(config) ? "GPUs" : "a TPU");
        return error_hint(err, "correct the file, or choose with %s or --cpu",
                          is_for_gpus(config) ? "--multi_gpu" : "--tpu");
    }
    struct config_sharding sharding = config_sharding(call->arena, config);
    const char *effect =
        sharding.name && call->command->bit == FOR_LAUNCH
            ? arena_printf(call->arena, "; a TPU runs this one as %s",
                           sharding_flags(call->arena, sharding.name, sharding.checkpoints))
            : "";
    if (is_for_gpus(config) && !describe_names_hosts(d->spec) &&
        pci_find_chips(machine_root(call->env)).count > 0) {
        error_usage(err, "%s:%d: distributed_type %s is for GPUs, and this machine has a TPU",
                    config->path, line, type);
        return error_hint(err, "add --tpu, or name another --config_file%s", effect);
    }
    if (is_for_gpus(config) ? call->command->bit == FOR_LAUNCH
                            : config->distributed_type != DISTRIBUTED_OTHER)
        return 0;
    error_usage(err, "%s:%d: `slicerun %s` does not support distributed_type %s", config->path,
                line, call->command->name, type);
    return error_hint(
        err, "add --tpu, --virtual TYPE, --cpu or --multi_gpu, or name another --config_file%s",
        effect);
}

bool device_uses_fsdp(const struct description *d)
{
    return d->options.use_fsdp || (config_decides(d) && is_fsdp(&d->config));
}

static const char *origin(const struct description *d, int line)
{
    return arena_printf(d->arena, "%s:%d", d->config.path, line);
}

static enum device device_of_config(const struct config *config)
{
    if (config->use_cpu || config->distributed_type == DISTRIBUTED_MULTI_CPU)
        return DEVICE_CPU;
    if (is_for_gpus(config))
        return DEVICE_GPU;
    return config->distributed_type == DISTRIBUTED_XLA ? DEVICE_TPU : DEVICE_ANY;
}

static void describe_sharding(struct description *d)
{
    const struct config *config = &d->config;
    struct job_spec *spec = d->spec;
    struct config_sharding sharding = config_sharding(d->arena, config);
    spec->config_shard = sharding.name;
    spec->config_checkpoints = sharding.checkpoints;
    spec->config_shard_type = config->distributed_type_name;
    spec->config_shard_origin = sharding.name ? origin(d, config->distributed_type_line) : NULL;
    if (sharding.lost.count > 0)
        strings_push(d->arena, &spec->warnings_on_tpu,
                     arena_printf(d->arena, "%s: a TPU job goes without %s", config->path,
                                  strings_join(d->arena, sharding.lost, ", ")));
}

static void describe_counts(struct description *d)
{
    const struct config *config = &d->config;
    struct job_spec *spec = d->spec;
    spec->config_processes = config->num_processes;
    if (config->num_processes > 0)
        spec->config_processes_origin = origin(d, config->num_processes_line);
    spec->may_take_every_gpu = !config->path && !spec->is_torchruns;
    const char *ids = spec->gpu_ids ? spec->gpu_ids : config->gpu_ids;
    spec->gpu_ids = text_is_empty(ids) || text_equal(ids, "all") ? NULL : ids;
    if (spec->gpu_ids)
        strings_push(d->arena, &spec->warnings_on_tpu,
                     "gpu_ids is not used on a TPU, where --chips chooses the chips");
}

int describe_device(struct description *d, struct error *err)
{
    const struct options *options = &d->options;
    struct job_spec *spec = d->spec;
    if (config_decides(d)) {
        if (check_config_device(d, err) < 0)
            return -1;
        spec->device = device_of_config(&d->config);
        if (spec->device == DEVICE_TPU)
            spec->device_origin = origin(d, d->config.distributed_type_line);
    } else if (options->cpu) {
        spec->device = DEVICE_CPU;
    } else if (options->multi_gpu || options->use_fsdp) {
        spec->device = DEVICE_GPU;
    } else if (options->tpu || spec->accelerator_type) {
        spec->device = DEVICE_TPU;
    }
    describe_counts(d);
    if (d->call->command->bit & FOR_SCRIPTS)
        describe_sharding(d);
    return 0;
}
