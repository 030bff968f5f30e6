/* Narrows a run to the part of its slice that the flags select. */
#include "job/run.h"

#include "base/text.h"
#include "hosts/layout_cache.h"
#include "job/probe.h"
#include "job/which.h"
#include "topology/part.h"

static bool is_empty(const struct selection *selection)
{
    return !selection->workers.count && !selection->chips.count && !selection->devices &&
           !selection->processes_per_host;
}

/* --num_machines counts the hosts of the part, so the whole is not held to it. */
static int share_whole(struct run *run, struct error *err)
{
    struct invocation call = *run->call;
    if (run->target.place.slices->hosts.count > 0)
        call.options.num_machines = OPTION_UNSET;
    return target_share(&call, &run->config, &run->target, err);
}

static int check_host_count(const struct run *run, struct error *err)
{
    int wanted = run->call->options.num_machines;
    long count = (long)run->target.hosts.count;
    if (wanted == OPTION_UNSET || wanted == count)
        return 0;
    error_usage(err, "--num_machines is %d, but the job has %ld host%s", wanted, count,
                text_plural(count));
    return error_hint(err, "leave the flag out, or choose the hosts with --workers");
}

/* Commands and CPU jobs can use any hosts, however they are cabled. */
static int take_any_hosts(struct run *run, const struct selection *selection, struct error *err)
{
    struct numbers workers = selection->workers;
    struct slice all = *run->target.place.slices;
    all.hosts = run->target.hosts;
    if (selection->chips.count) {
        error_usage(err, "--chips selects chips of a TPU, and this job has none");
        return error_hint(err, "add --virtual TYPE; for GPUs, use --gpu_ids");
    }
    if (workers.count && (size_t)workers.at[workers.count - 1] >= all.hosts.count) {
        return error_usage(err, "--workers names worker %d, but they are numbered from 0 to %zu",
                           workers.at[workers.count - 1], all.hosts.count - 1);
    }
    if (workers.count == 0 || workers.count == all.hosts.count)
        return 0;
    struct slice part = part_of_hosts(run->call->arena, &all, workers);
    return target_narrow(run->call, &run->target, &part, err);
}

static int find_layout(struct run *run, bool is_needed, struct layout *layout, struct error *err)
{
    const struct options *options = &run->call->options;
    const struct shape *shape = &run->target.place.slices->shape;
    const char *path = run->target.layout_path;
    if (options->dry_run && is_needed)
        which_recall_layout(run->call->arena, path, shape, layout);
    if (options->dry_run || shape_hosts(shape) == 1)
        return 0;
    if (options->probe || (is_needed && !layout_cache_read(run->call->arena, path, shape, layout)))
        return probe_run(run, layout, err);
    return 0;
}

static int measure(const struct run *run, struct selection selection, struct extent *extent,
                   struct error *err)
{
    const struct shape *shape = &run->target.place.slices->shape;
    bool is_multislice = run->target.place.slice_count > 1;
    /* --shard runs one process on each host, which drives all of its devices. */
    if (run->call->options.shard && selection.processes_per_host == 1)
        selection.processes_per_host = selection.chips.count ? 0 : shape_nodes_per_host(shape);
    if (is_multislice && selection.devices == target_devices(&run->target))
        selection.devices = 0;
    if (is_multislice)
        selection.hosts = 0;
    if (is_multislice && (selection.devices || selection.workers.count || selection.chips.count))
        return error_usage(err, "a multislice job uses all %d devices of its slices",
                           target_devices(&run->target));
    if (selection_measure(run->call->arena, shape, &selection, extent, err) < 0)
        return -1;
    if (is_multislice && !extent_is_whole(*extent, shape))
        return error_usage(err, "a multislice job uses every chip of each host");
    return 0;
}

static int take_part(struct run *run, const struct selection *selection, struct error *err)
{
    const struct slice *whole = run->target.place.slices;
    struct extent extent = {0};
    struct layout layout;
    struct slice part;
    if (measure(run, *selection, &extent, err) < 0 ||
        find_layout(run, extent_needs_layout(extent, &whole->shape), &layout, err) < 0)
        return -1;
    if (extent_is_whole(extent, &whole->shape))
        return 0;
    if (part_cut(run->call->arena, whole, selection->workers, extent, &layout, &part, err) < 0)
        return -1;
    return target_narrow(run->call, &run->target, &part, err);
}

/* A job that stays on this host needs to know nothing of the others, nor of their launchers. */
static bool stays_here(const struct run *run, const struct selection *selection)
{
    const struct slice *slice = run->target.place.slices;
    struct extent extent = {0};
    struct error ignored;
    if (run->target.place.kind != PLACE_HERE || run->target.device != DEVICE_TPU ||
        slice->worker_id == NO_WORKER || run->call->options.probe ||
        measure(run, *selection, &extent, &ignored) < 0 || extent.hosts > 1 ||
        extent_is_whole(extent, &slice->shape))
        return false;
    return !selection->workers.count ||
           (selection->workers.at[0] == slice->worker_id && slice->hosts.count == 0);
}

static int narrow(struct run *run, const struct selection *selection, struct error *err)
{
    struct target *target = &run->target;
    bool uses_chips =
        selection->chips.count || !(run->call->command->bit & (FOR_EXEC | FOR_SYNC | FOR_DOCTOR));
    target->share = (struct share){.only_host = NO_WORKER};
    if (!stays_here(run, selection) && share_whole(run, err) < 0)
        return -1;
    if (uses_chips && target->place.kind == PLACE_LISTED && target->device == DEVICE_ANY &&
        !run->call->options.dry_run && run_learn_type(run, selection->workers, err) < 0)
        return -1;
    if (uses_chips && target->device == DEVICE_TPU)
        return take_part(run, selection, err);
    return take_any_hosts(run, selection, err);
}

int run_select(struct run *run, struct error *err)
{
    struct selection selection;
    if (which_read(run->call, run->target.place.slices, &selection, err) < 0)
        return -1;
    if (is_empty(&selection) && !run->call->options.probe)
        return target_share(run->call, &run->config, &run->target, err);
    return narrow(run, &selection, err) < 0 ? -1 : check_host_count(run, err);
}
