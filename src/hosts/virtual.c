/* A pod on this machine: that of --virtual, or a rehearsal's, whose other hosts are phantoms. */
#include "base/file.h"
#include "hosts/source.h"
#include "machine/discover.h"
#include "machine/machine.h"

#include <string.h>

static bool is_named(const struct job_spec *spec)
{
    return spec->virtual_type;
}

static bool is_rehearsal(const struct job_spec *spec)
{
    return spec->is_rehearsal;
}

static int find(struct target *target, struct error *err)
{
    const struct job_spec *spec = target->spec;
    struct shape shape;
    if (shape_parse(spec->is_rehearsal ? spec->accelerator_type : spec->virtual_type, &shape, err) <
        0)
        return -1;
    int count = spec->slices > 0 ? spec->slices : 1;
    if (count * shape_hosts(&shape) > MAX_HOSTS) {
        return error_usage(err, "%d slices of %s have %d hosts, which is over the limit of %d",
                           count, shape_type(&shape).text, count * shape_hosts(&shape), MAX_HOSTS);
    }
    target->slice_count = (size_t)count;
    target->slices = arena_array(target->arena, target->slice_count, sizeof *target->slices);
    for (int i = 0; i < count; i++)
        target->slices[i] = pod_describe(target->arena, &shape, i);
    return 0;
}

const char *target_own_folder(const struct target *target, int worker)
{
    return arena_printf(target->arena, "%s%s",
                        disks_home(target->arena, &target->pod.disks, worker),
                        target->spec->folders.items[0] + strlen("~"));
}

static int start_pod(struct target *target, const struct pod_options *options, struct error *err)
{
    if (options->has_own_disks && target->spec->folders.count == 0) {
        error_usage(err, "--virtual-disks own copies the current folder for each host, and refuses "
                         "to copy all of the home folder or of /");
        return error_hint(err, "run this in the project's folder");
    }
    if (pod_start(target->lasting_arena, &target->pod, options, err) < 0)
        return -1;
    /* A probe enters it before any file has been copied. */
    for (size_t i = 0; i < target->pod.addresses.count && options->has_own_disks; i++) {
        if (folder_create(target_own_folder(target, (int)i), err) < 0)
            return -1;
    }
    return 0;
}

/* From here on it is discovered as a real one is. */
static int open_pod(struct target *target, struct error *err)
{
    const struct job_spec *spec = target->spec;
    struct slice *slice = target->slices;
    struct pod_options pod = {.shape = slice->shape,
                              .slices = (int)target->slice_count,
                              .hbm_bytes = spec->virtual_hbm
                                               ? spec->virtual_hbm
                                               : generation_usable_hbm(slice->shape.generation),
                              .timeout_seconds = spec->virtual_timeout,
                              .has_own_disks = job_has_own_disks(spec),
                              .is_rehearsal = spec->is_rehearsal,
                              .env = target->env,
                              .install = target->install,
                              .pythons = spec->virtual_pythons,
                              .is_detached = spec->detach};
    if (target->pod.pid <= 0 && start_pod(target, &pod, err) < 0)
        return -1;
    env_apply(target->arena, &target->inherited,
              pod_host_env(target->arena, &target->pod, 0, target->env));
    for (int i = 0; i < pod.slices; i++) {
        size_t hosts = (size_t)shape_hosts(&pod.shape);
        size_t first = (size_t)i * hosts;
        if (first >= target->pod.host_count) { /* a phantom has no metadata to ask */
            target->slices[i] = target->slices[0];
            target->slices[i].hosts = (struct strings){target->pod.addresses.items + first, hosts};
            continue;
        }
        struct env env = {0};
        env_apply(target->arena, &env, target->env);
        env_apply(target->arena, &env,
                  pod_host_env(target->arena, &target->pod, (int)first, target->env));
        if (discover_slice(target->arena, machine_root(env), env, &target->slices[i], err) < 0)
            return -1;
    }
    return 0;
}

static int route_to(struct target *target, size_t host, struct route *route,
                    UNUSED struct error *err)
{
    struct env edits = {0};
    if (target->pod.pid > 0)
        edits = pod_host_env(target->arena, &target->pod, target->workers.at[host], target->env);
    *route = route_local(target->arena, target->install, target->hosts.items[host], edits,
                         target->spec->tpu_use_sudo);
    return 0;
}

const struct host_source PHANTOM_POD = {
    .flag = "rehearse",
    .is_named = is_rehearsal,
    .is_virtual = true,
    .has_phantoms = true,
    .find = find,
    .open = open_pod,
    .route = route_to,
};

const struct host_source VIRTUAL_POD = {
    .flag = "--virtual",
    .is_named = is_named,
    .names_type = true,
    .is_virtual = true,
    .find = find,
    .open = open_pod,
    .route = route_to,
};
