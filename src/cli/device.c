#include "cli/device.h"

static int check_exclusive(const struct options *options, struct error *err)
{
    const struct {
        const char *name;
        bool is_given;
        unsigned groups; /* no two flags of one group go together */
    } flags[] = {
        {"--virtual", options->virtual_type, 1 | 2 | 4},
        {"--tpu_name", options->tpu_names.count, 1 | 2},
        {"--hosts", options->hosts.count, 1},
        {"--hostfile", options->hostfile, 1},
        {"--accelerator-type", options->accelerator_type, 2 | 8},
        {"--cpu", options->cpu, 4 | 8 | 16},
        {"--tpu", options->tpu, 16},
    };
    for (size_t a = 0; a < COUNT_OF(flags); a++) {
        for (size_t b = a + 1; b < COUNT_OF(flags); b++) {
            if (flags[a].is_given && flags[b].is_given && (flags[a].groups & flags[b].groups))
                return error_usage(err, "%s and %s exclude each other", flags[a].name,
                                   flags[b].name);
        }
    }
    if (options->virtual_hbm && !options->virtual_type)
        return error_usage(err, "--virtual-hbm needs --virtual TYPE");
    return 0;
}

/* A flag that names the device overrides the file, which exec has no use for. */
static bool config_decides(const struct invocation *call)
{
    const struct options *options = &call->options;
    return !options->cpu && !options->tpu && !options->virtual_type && !options->accelerator_type &&
           !options->tpu_names.count && (call->command->bit & (FOR_LAUNCH | FOR_TEST));
}

static int check_config_device(const struct config *config, struct error *err)
{
    if (config->distributed_type == DISTRIBUTED_XLA && config->use_cpu) {
        error_usage(err, "%s:%d asks for a TPU, but use_cpu is true", config->path,
                    config->distributed_type_line);
        return error_hint(err, "correct the file, or choose with --tpu or --cpu");
    }
    if (config->distributed_type != DISTRIBUTED_MULTI_GPU &&
        config->distributed_type != DISTRIBUTED_OTHER)
        return 0;
    error_usage(err, "%s:%d: slicerun does not launch distributed_type %s", config->path,
                config->distributed_type_line, config->distributed_type_name);
    return error_hint(err, "add --tpu, --virtual TYPE or --cpu, or name another --config_file");
}

static int no_tpu(const struct invocation *call, const struct config *config, struct error *err)
{
    if (config_decides(call))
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
    bool from_config = config_decides(call);
    if (check_exclusive(options, err) < 0 || (from_config && check_config_device(config, err) < 0))
        return -1;
    bool is_cpu =
        options->cpu ||
        (from_config && (config->use_cpu || config->distributed_type == DISTRIBUTED_MULTI_CPU));
    if (place_find(call, is_cpu, &target->place, err) < 0)
        return -1;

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
