#include "job/target.h"

#include "base/text.h"
#include "hosts/layout_cache.h"
#include "job/device.h"
#include "job/interpreter.h"
#include "machine/discover.h"
#include "machine/machine.h"
#include "machine/metadata.h"
#include "topology/part.h"

#include <string.h>
#include <unistd.h>

enum { KEY_WAITS = 15, KEY_WAIT_SECONDS = 3 };

/* From here on a virtual pod is found and reached as a real one is. */
static int start_pod(const struct invocation *call, struct target *target, struct error *err)
{
    const struct options *options = &call->options;
    struct slice *slice = target->place.slices;
    struct pod_options pod = {.shape = slice->shape,
                              .hbm_bytes = options->virtual_hbm
                                               ? options->virtual_hbm
                                               : generation_usable_hbm(slice->shape.generation),
                              .timeout_seconds = options->virtual_timeout,
                              .install = &call->install,
                              .pythons = interpreter_for_virtual_tpu(call)};
    if (pod_start(call->arena, &target->pod, &pod, err) < 0)
        return -1;
    env_apply(call->arena, &target->inherited,
              pod_host_env(call->arena, &target->pod, 0, call->env));
    return discover_slice(call->arena, machine_root(target->inherited), target->inherited, slice,
                          err);
}

/* The platform vouches for the hosts of this machine's own pod, as it does for gcloud. */
static struct login *peer_logins(struct arena *arena, struct strings hosts)
{
    struct login *logins = arena_array(arena, hosts.count, sizeof *logins);
    for (size_t i = 0; i < hosts.count; i++) {
        logins[i].destination = hosts.items[i];
        strings_push(arena, &logins[i].options, "-oStrictHostKeyChecking=accept-new");
        ssh_add_gcloud_key(arena, &logins[i]);
    }
    return logins;
}

static bool is_this_machine(const struct target *target, int host)
{
    const struct place *place = &target->place;
    if (place->kind == PLACE_VIRTUAL || host == target->share.only_host)
        return true;
    bool is_alone = target->hosts.count == 1 && !place->slices->part.workers.count;
    return place->kind == PLACE_HERE && (is_alone || host == place->slices->worker_id);
}

int target_route(const struct invocation *call, struct target *target, struct error *err)
{
    const struct options *options = &call->options;
    struct arena *arena = call->arena;
    if (options->ssh_config && !text_equal(options->ssh_config, "none") &&
        access(options->ssh_config, R_OK) < 0) {
        error_errno(err, "cannot read the ssh config %s", options->ssh_config);
        err->is_usage = true;
        return -1;
    }
    const struct login *logins = target->place.logins;
    target->routes = arena_array(arena, target->hosts.count, sizeof *target->routes);
    target->remote_count = 0;
    for (int i = 0; i < (int)target->hosts.count; i++) {
        const char *name = target->hosts.items[i];
        if (target->share.only_host != NO_WORKER && target->share.only_host != i)
            continue;
        if (is_this_machine(target, i)) {
            struct env edits = target->pod.pid > 0 ? pod_host_env(arena, &target->pod,
                                                                  target->workers.at[i], call->env)
                                                   : (struct env){0};
            target->routes[i] =
                route_local(arena, &call->install, name, edits, options->tpu_use_sudo);
        } else if (options->dry_run &&
                   call->command->bit != FOR_SYNC) { /* sync asks what differs */
            target->remote_count++;
        } else {
            logins = logins ? logins : peer_logins(arena, target->hosts);
            if (target->remote_count++ == 0 &&
                ssh_create(arena, &call->install, options->ssh_config, &logins[i],
                           options->host_timeout_ms, &target->ssh, err) < 0)
                return -1;
            target->routes[i] = ssh_route(&target->ssh, &logins[i], name, options->tpu_use_sudo);
        }
    }
    for (size_t i = 0; i < target->hosts.count; i++)
        target->routes[i].worker = target->workers.at[i];
    return 0;
}

int target_open(const struct invocation *call, const struct config *config, struct target *target,
                struct error *err)
{
    const struct options *options = &call->options;
    bool needs_pod = options->virtual_type && !options->dry_run && (call->command->bit != FOR_SYNC);
    *target = (struct target){0};
    env_apply(call->arena, &target->inherited, call->env);
    if (device_choose(call, config, target, err) < 0)
        return -1;
    /* Before a virtual pod starts, since its addresses differ from run to run. */
    if (target->place.slices->shape.generation)
        target->layout_path = layout_cache_path(call->arena, call->env, target->place.slices);
    target->is_virtual =
        options->virtual_type || (target->place.kind == PLACE_HERE && *machine_root(call->env));
    return needs_pod ? start_pod(call, target, err) : 0;
}

int target_share(const struct invocation *call, const struct config *config, struct target *target,
                 struct error *err)
{
    if (share_decide(call, config, &target->place, &target->share, err) < 0)
        return -1;
    target->hosts = place_hosts(call->arena, &target->place);
    target->workers = numbers_below(call->arena, target->hosts.count);
    return 0;
}

static struct login *pick_logins(struct arena *arena, const struct login *all,
                                 struct numbers workers)
{
    struct login *picked = all ? arena_array(arena, workers.count, sizeof *picked) : NULL;
    for (size_t i = 0; all && i < workers.count; i++)
        picked[i] = all[workers.at[i]];
    return picked;
}

int target_narrow(struct invocation *call, struct target *target, const struct slice *part,
                  struct error *err)
{
    struct share *share = &target->share;
    int own = share->only_host;
    target->workers = part->part.workers;
    target->hosts = part->hosts;
    target->place.logins = pick_logins(call->arena, target->place.logins, target->workers);
    target->place.slice_count = 1;
    *target->place.slices = *part;
    if (own == NO_WORKER)
        return 0;
    share->only_host = numbers_find(target->workers, own);
    share->first_in_scheduler = NULL;
    if (share->only_host != NO_WORKER)
        return 0;
    call->is_left_out = true;
    return error_set(err, "worker %d is not selected, and starts no other because of %s", own,
                     share->reason);
}

static int explain_pod_access(const struct invocation *call, struct error *err)
{
    const char *server = discover_metadata_server(machine_root(call->env), call->env);
    const char *name = server ? metadata_peek(call->arena, server, "attributes/instance-id") : NULL;
    const char *zone = server ? metadata_peek(call->arena, server, "zone") : NULL;
    return error_hint(
        err,
        "a pod's workers cannot log in to each other until they share a key. Run this "
        "once, here:\n    gcloud compute tpus tpu-vm ssh %s --zone %s --worker=all "
        "--internal-ip --command=true\n  or launch from your own machine with "
        "--tpu_name, or start slicerun on each worker with --machine_rank",
        name ? name : "NAME", zone ? basename(zone) : "ZONE");
}

static int publish_key(const struct invocation *call, struct target *target, struct error *err)
{
    for (size_t i = 0; i < target->place.slice_count; i++) {
        say("%s does not accept your key yet; asking gcloud to publish it",
            target->place.queries[i].name);
        if (gcloud_authorize(&target->place.queries[i], err) < 0)
            return -1;
    }
    struct place whole;
    if (place_find(call, false, &whole, err) < 0)
        return -1;
    target->place.logins = pick_logins(call->arena, whole.logins, target->workers);
    return 0;
}

int target_regain_access(const struct invocation *call, struct target *target, struct error *err)
{
    int earlier_denials = target->denials++;
    if (target->share.may_have_siblings && target->place.slices->worker_id != NO_WORKER) {
        target->share.only_host = target->place.slices->worker_id;
        target->share.reason = "a command sent over ssh to a worker that cannot reach the others";
        return target_route(call, target, err);
    }
    if (target->place.kind == PLACE_HERE)
        return explain_pod_access(call, err);
    if (target->place.kind != PLACE_CLOUD || earlier_denials > KEY_WAITS)
        return -1;
    if (earlier_denials == 0)
        return publish_key(call, target, err) < 0 ? -1 : target_route(call, target, err);
    if (earlier_denials == 1)
        say("waiting up to %d s for the workers to take the key", KEY_WAITS * KEY_WAIT_SECONDS);
    sleep(KEY_WAIT_SECONDS);
    return 0;
}

void target_close(struct target *target)
{
    pod_stop(&target->pod);
}

int target_devices(const struct target *target)
{
    const struct slice *slice = target->place.slices;
    return slice->part.is_one_device
               ? 1
               : shape_devices(&slice->shape) * (int)target->place.slice_count;
}

const char *target_summary(struct arena *arena, const struct target *target)
{
    long hosts = (long)target->hosts.count;
    if (target->device != DEVICE_TPU) {
        const char *device = target->device == DEVICE_CPU   ? "CPU"
                             : target->device == DEVICE_GPU ? "GPU"
                                                            : "no TPU found";
        return hosts == 1 ? device : arena_printf(arena, "%s, %ld hosts", device, hosts);
    }
    const char *name =
        part_describe(arena, target->place.slices, target->is_virtual ? "virtual " : "");
    long slices = (long)target->place.slice_count;
    long devices = target_devices(target);
    return arena_printf(arena, "%s%s (%ld device%s on %ld host%s%s)",
                        slices > 1 ? arena_printf(arena, "%ld x ", slices) : "", name, devices,
                        text_plural(devices), hosts, text_plural(hosts),
                        target->is_virtual ? ", simulated on the CPU" : "");
}
