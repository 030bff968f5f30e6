#include "cli/target.h"

#include "base/text.h"
#include "cli/interpreter.h"
#include "discover/discover.h"
#include "discover/machine.h"

static int check_exclusive(const struct options *options, struct error *err)
{
    const char *tpu_flag = options->virtual_type       ? "--virtual"
                           : options->accelerator_type ? "--accelerator-type"
                           : options->tpu              ? "--tpu"
                                                       : NULL;
    if (options->cpu && tpu_flag)
        return error_usage(err, "--cpu and %s exclude each other", tpu_flag);
    if (options->virtual_type && (options->hosts.count || options->accelerator_type))
        return error_usage(err, "--virtual makes its own hosts and type, so it excludes %s",
                           options->hosts.count ? "--hosts" : "--accelerator-type");
    if (options->virtual_hbm && !options->virtual_type)
        return error_usage(err, "--virtual-hbm needs --virtual TYPE");
    return 0;
}

static int read_host_list(const struct invocation *call, struct strings *hosts, struct error *err)
{
    for (size_t i = 0; i < call->options.hosts.count; i++)
        strings_extend(call->arena, hosts,
                       strings_split(call->arena, call->options.hosts.items[i], ','));
    if (hosts->count == 0 || hosts->count > MAX_HOSTS)
        return error_usage(err, "--hosts takes from 1 to %d hosts, not %zu", MAX_HOSTS,
                           hosts->count);
    for (size_t i = 0; i < hosts->count; i++) {
        if (slice_check_host_name(hosts->items[i], err) < 0)
            return error_context(err, "--hosts");
        if (strings_contain((struct strings){hosts->items, i}, hosts->items[i]))
            return error_usage(err, "--hosts names %s twice", hosts->items[i]);
    }
    return 0;
}

static int describe_listed_hosts(const struct invocation *call, struct slice *slice,
                                 struct error *err)
{
    const char *type = call->options.accelerator_type;
    *slice = (struct slice){.worker_id = NO_WORKER,
                            .source = {"--accelerator-type", "the type", "--hosts", NULL}};
    if (read_host_list(call, &slice->hosts, err) < 0 ||
        (type && shape_parse(type, &slice->shape, err) < 0))
        return -1;
    if (type && (size_t)shape_hosts(&slice->shape) != slice->hosts.count) {
        return error_usage(err, "a %s has %d host%s, but --hosts names %zu", type,
                           shape_hosts(&slice->shape), text_plural(shape_hosts(&slice->shape)),
                           slice->hosts.count);
    }
    return 0;
}

int target_describe(const struct invocation *call, struct slice *slice, struct error *err)
{
    const struct options *options = &call->options;
    if (check_exclusive(options, err) < 0)
        return -1;
    if (options->virtual_type) {
        struct shape shape;
        if (shape_parse(options->virtual_type, &shape, err) < 0)
            return -1;
        *slice = pod_describe(call->arena, &shape);
        return 0;
    }
    if (options->hosts.count)
        return describe_listed_hosts(call, slice, err);

    struct env env = {0};
    env_apply(call->arena, &env, call->env);
    if (options->accelerator_type) {
        struct shape shape;
        if (shape_parse(options->accelerator_type, &shape, err) < 0)
            return -1;
        env_set(call->arena, &env, "TPU_ACCELERATOR_TYPE", options->accelerator_type);
    }
    return discover_slice(call->arena, machine_root(env), env, slice, err);
}

/* A flag that says where to run overrides the file. */
static bool config_decides(const struct options *options)
{
    return !options->cpu && !options->tpu && !options->virtual_type && !options->accelerator_type;
}

static int check_config_device(const struct config *config, struct error *err)
{
    if (config->distributed_type != DISTRIBUTED_MULTI_GPU &&
        config->distributed_type != DISTRIBUTED_OTHER)
        return 0;
    error_usage(err, "%s:%d: slicerun does not launch distributed_type %s", config->path,
                config->distributed_type_line, config->distributed_type_name);
    return error_hint(err, "add --tpu, --virtual TYPE or --cpu, or name another --config_file");
}

static int no_tpu(const struct options *options, const struct config *config, struct error *err)
{
    if (config_decides(options) && config->distributed_type == DISTRIBUTED_XLA)
        error_usage(err, "%s:%d asks for a TPU, and this machine has none", config->path,
                    config->distributed_type_line);
    else
        error_usage(err, "a TPU was asked for, and this machine has none");
    return error_hint(err, "add --virtual v4-8 to run on a virtual one, or --cpu to do without");
}

static int choose_device(const struct invocation *call, const struct config *config,
                         struct target *target, struct error *err)
{
    const struct options *options = &call->options;
    bool from_config = config_decides(options);
    if (from_config && check_config_device(config, err) < 0)
        return -1;
    struct slice *slice = &target->slice;
    if (options->cpu ||
        (from_config && (config->use_cpu || config->distributed_type == DISTRIBUTED_MULTI_CPU))) {
        target->device = DEVICE_CPU;
        *slice = (struct slice){0};
        if (check_exclusive(options, err) < 0 ||
            (options->hosts.count && describe_listed_hosts(call, slice, err) < 0))
            return -1;
        return 0;
    }
    if (target_describe(call, slice, err) < 0)
        return -1;
    bool is_reachable = slice->local_chips > 0 || options->hosts.count > 0 || options->dry_run;
    target->device = slice->shape.generation && is_reachable ? DEVICE_TPU : DEVICE_ANY;
    if (target->device == DEVICE_TPU)
        return 0;
    if (!from_config || config->distributed_type == DISTRIBUTED_XLA)
        return no_tpu(options, config, err);
    if (!options->hosts.count)
        *slice = (struct slice){0};
    return 0;
}

/* From here on a virtual pod is found and reached as a real one is. */
static int start_pod(const struct invocation *call, struct target *target, struct error *err)
{
    const struct options *options = &call->options;
    struct shape shape = target->slice.shape;
    struct pod_options pod = {.shape = shape,
                              .hbm_bytes = options->virtual_hbm
                                               ? options->virtual_hbm
                                               : generation_usable_hbm(shape.generation),
                              .timeout_seconds = options->virtual_timeout,
                              .install = &call->install,
                              .pythons = interpreter_for_virtual_tpu(call)};
    if (pod_start(call->arena, &target->pod, &pod, err) < 0)
        return -1;
    env_apply(call->arena, &target->inherited,
              pod_host_env(call->arena, &target->pod, 0, call->env));
    return discover_slice(call->arena, machine_root(target->inherited), target->inherited,
                          &target->slice, err);
}

static int choose_share(const struct invocation *call, struct target *target, struct error *err)
{
    const struct options *options = &call->options;
    int count = (int)target->slice.hosts.count;
    if (options->num_machines != OPTION_UNSET && options->num_machines != count) {
        error_usage(err, "--num_machines is %d, but the job has %d host%s", options->num_machines,
                    count, text_plural(count));
        return error_hint(err, "leave the flag out, or name the hosts with --hosts");
    }
    if (options->machine_rank >= count)
        return error_usage(err, "--machine_rank is %d, but the job has %d host%s",
                           options->machine_rank, count, text_plural(count));
    target->only_host = options->machine_rank == OPTION_UNSET ? NO_WORKER : options->machine_rank;
    if (target->only_host != NO_WORKER && options->virtual_type && count > 1)
        return error_usage(err, "--virtual starts every host, so it excludes --machine_rank");
    if (target->only_host == NO_WORKER && !options->virtual_type && !options->dry_run &&
        count > 1) {
        target->only_host = target->slice.worker_id;
        if (target->only_host == NO_WORKER)
            return error_usage(err, "cannot tell which worker this is; add --machine_rank");
    }
    return 0;
}

static void make_routes(const struct invocation *call, struct target *target)
{
    struct strings hosts = target->slice.hosts;
    target->routes = arena_array(call->arena, hosts.count, sizeof *target->routes);
    for (int i = 0; i < (int)hosts.count; i++) {
        struct env edits = {0};
        if (target->pod.pid > 0)
            edits = pod_host_env(call->arena, &target->pod, i, call->env);
        if (target->only_host == NO_WORKER || target->only_host == i)
            target->routes[i] = route_local(call->arena, &call->install, hosts.items[i], edits);
    }
}

int target_open(const struct invocation *call, const struct config *config, struct target *target,
                struct error *err)
{
    const struct options *options = &call->options;
    *target = (struct target){.is_virtual = options->virtual_type || *machine_root(call->env)};
    env_apply(call->arena, &target->inherited, call->env);
    if (choose_device(call, config, target, err) < 0 ||
        (options->virtual_type && !options->dry_run && start_pod(call, target, err) < 0))
        return -1;

    struct slice *slice = &target->slice;
    if (slice->hosts.count == 0 && target->device == DEVICE_TPU) {
        error_usage(err, "this is a %s of %d hosts, and nothing says which they are",
                    shape_type(&slice->shape).text, shape_hosts(&slice->shape));
        return error_hint(err, "name them with --hosts, in worker order");
    }
    if (slice->hosts.count == 0)
        strings_push(call->arena, &slice->hosts, "localhost");
    if (choose_share(call, target, err) < 0)
        return -1;
    make_routes(call, target);
    return 0;
}

void target_close(struct target *target)
{
    pod_stop(&target->pod);
}

const char *target_summary(struct arena *arena, const struct target *target)
{
    long hosts = (long)target->slice.hosts.count;
    if (target->device != DEVICE_TPU) {
        const char *device = target->device == DEVICE_CPU ? "CPU" : "no TPU found";
        return hosts == 1 ? device : arena_printf(arena, "%s, %ld hosts", device, hosts);
    }
    const struct shape *shape = &target->slice.shape;
    return arena_printf(arena, "%s%s (%d device%s on %ld host%s%s)",
                        target->is_virtual ? "virtual " : "", shape_type(shape).text,
                        shape_devices(shape), text_plural(shape_devices(shape)), hosts,
                        text_plural(hosts), target->is_virtual ? ", simulated on the CPU" : "");
}
