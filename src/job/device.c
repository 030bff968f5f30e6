#include "job/device.h"

#include "base/text.h"
#include "cli/options/config_sharding.h"
#include "machine/machine.h"
#include "topology/pci.h"

/* A flag that names the device overrides the file, which exec has no use for. */
static bool config_decides(const struct invocation *call, const struct config *config)
{
    const struct options *options = &call->options;
    if (options->shard && config_is_for_sharding(config))
        return false;
    return !options->cpu && !options->tpu && !options->multi_gpu && !options->use_fsdp &&
           !options->virtual_type && !options->accelerator_type && !options->tpu_names.count &&
           (call->command->bit & (FOR_LAUNCH | FOR_TEST));
}

static bool is_fsdp(const struct config *config)
{
    return text_equal(config->distributed_type_name, "FSDP");
}

static bool is_for_gpus(const struct config *config)
{
    return config->distributed_type == DISTRIBUTED_MULTI_GPU || is_fsdp(config);
}

static int check_config_device(const struct invocation *call, const struct config *config,
                               struct error *err)
{
    const char *type = config->distributed_type_name;
    int line = config->distributed_type_line;
    if (config->use_cpu && (config->distributed_type == DISTRIBUTED_XLA || is_for_gpus(config))) {
        error_usage(err, "%s:%d asks for %s, but use_cpu is true", config->path, line,
                    is_for_gpus(config) ? "GPUs" : "a TPU");
        return error_hint(err, "correct the file, or choose with %s or --cpu",
                          is_for_gpus(config) ? "--multi_gpu" : "--tpu");
    }
    struct config_sharding sharding = config_sharding(call->arena, config);
    const char *effect = sharding.name && call->command->bit == FOR_LAUNCH
                             ? arena_printf(call->arena, "; a TPU runs this one as %s",
                                            config_sharding_flags(call->arena, sharding))
                             : "";
    if (is_for_gpus(config) && !place_is_named(&call->options) &&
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

const char *device_gpu_ids(const struct options *options, const struct config *config)
{
    const char *ids = options->gpu_ids ? options->gpu_ids : config->gpu_ids;
    return text_is_empty(ids) || text_equal(ids, "all") ? NULL : ids;
}

bool device_uses_fsdp(const struct invocation *call, const struct config *config)
{
    return call->options.use_fsdp || (config_decides(call, config) && is_fsdp(config));
}

static int no_tpu(const struct invocation *call, const struct config *config, struct error *err)
{
    if (config_decides(call, config))
        error_usage(err, "%s:%d asks for a TPU, and this machine has none", config->path,
                    config->distributed_type_line);
    else
        error_usage(err, "a TPU was asked for, and this machine has none");
    return error_hint(err, "add --virtual v4-8 for a virtual one, --tpu_name for one in the cloud, "
                           "or --cpu to do without");
}

int device_choose(const struct invocation *call, const struct config *config, struct target *target,
                  struct error *err)
{
    const struct options *options = &call->options;
    bool from_config = config_decides(call, config);
    /* Again, since the config may have added a --tpu_name. */
    if (options_check_exclusive(options, err) < 0 ||
        (from_config && check_config_device(call, config, err) < 0))
        return -1;
    bool is_cpu =
        options->cpu ||
        (from_config && (config->use_cpu || config->distributed_type == DISTRIBUTED_MULTI_CPU));
    target->needs_gpus =
        options->multi_gpu || options->use_fsdp || (from_config && is_for_gpus(config));
    if (place_find(call, is_cpu || target->needs_gpus, &target->place, err) < 0)
        return -1;
    if (target->needs_gpus) {
        target->device = DEVICE_GPU;
        return 0;
    }

    struct slice *slice = target->place.slices;
    bool is_here = target->place.kind == PLACE_HERE;
    bool has_tpu =
        slice->shape.generation && (!is_here || slice->local_chips > 0 || options->dry_run);
    target->device = is_cpu ? DEVICE_CPU : has_tpu ? DEVICE_TPU : DEVICE_ANY;
    target->needs_tpu = options->tpu || options->accelerator_type ||
                        (from_config && !is_cpu && config->distributed_type == DISTRIBUTED_XLA);
    if (target->device != DEVICE_ANY || !is_here)
        return 0;
    if (target->needs_tpu)
        return no_tpu(call, config, err);
    if (call->command->bit & (FOR_LAUNCH | FOR_TEST) || slice->hosts.count == 0)
        *slice = (struct slice){.worker_id = NO_WORKER};
    return 0;
}
