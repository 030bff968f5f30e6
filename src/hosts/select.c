/* Narrows a target to the part of its slice that the job asks for. */
#include "base/message.h"
#include "base/text.h"
#include "hosts/layout_cache.h"
#include "hosts/source.h"
#include "topology/part.h"

#include <strings.h>

bool selection_names_any(const char *list)
{
    return list && strcasecmp(list, "all") != 0;
}

static int read_numbers(struct arena *arena, const char *flag, const char *text,
                        struct numbers *numbers, struct error *err)
{
    if (!selection_names_any(text) || numbers_parse(arena, text, MAX_HOSTS, numbers))
        return 0;
    return error_usage(err, "%s takes numbers below %d, such as 0,1 or 4-7, not '%s'", flag,
                       MAX_HOSTS, text);
}

static int count_or_zero(int flag)
{
    return flag > 0 ? flag : 0;
}

int selection_read(struct arena *arena, const struct job_spec *spec, const struct slice *slice,
                   struct selection *selection, struct error *err)
{
    *selection = (struct selection){.devices = count_or_zero(spec->num_processes),
                                    .processes_per_host = count_or_zero(spec->processes_per_host),
                                    .hosts = count_or_zero(spec->num_machines)};
    if (slice->part.chips)
        selection->visible_chips = slice_chips(arena, slice);
    if (read_numbers(arena, "--workers", spec->workers, &selection->workers, err) < 0)
        return -1;
    return read_numbers(arena, "--chips", spec->chips, &selection->chips, err);
}

bool selection_recall_layout(struct arena *arena, const char *path, const struct shape *shape,
                             struct layout *layout)
{
    if (layout_cache_read(arena, path, shape, layout))
        return true;
    say("this slice has not been probed, so its hosts are taken to lie in worker order; "
        "`slicerun topology --probe` finds out");
    *layout = layout_in_worker_order(arena, shape);
    return false;
}

static bool is_empty(const struct selection *selection)
{
    return !selection->workers.count && !selection->chips.count && !selection->devices &&
           !selection->processes_per_host;
}

static int narrow_to(struct target *target, const struct slice *part, struct error *err)
{
    struct share *share = &target->share;
    int own = share->only_host;
    target->workers = part->part.workers;
    target->hosts = part->hosts;
    target->slice_count = 1;
    *target->slices = *part;
    if (own == NO_WORKER)
        return 0;
    share->only_host = numbers_find(target->workers, own);
    share->first_in_scheduler = NULL;
    if (share->only_host != NO_WORKER)
        return 0;
    error_set(err, "worker %d is not selected, and starts no other because of %s", own,
              share->reason);
    return error_mark(err, ERROR_LEFT_OUT);
}

static int check_host_count(const struct target *target, struct error *err)
{
    int wanted = target->spec->num_machines;
    long count = (long)target->hosts.count;
    if (wanted == UNSET || wanted == count)
        return 0;
    error_usage(err, "--num_machines is %d, but the job has %ld host%s", wanted, count,
                text_plural(count));
    return error_hint(err, "leave the flag out, or choose the hosts with --workers");
}

/* Commands and CPU jobs can use any hosts, however they are cabled. */
static int take_any_hosts(struct target *target, const struct selection *selection,
                          struct error *err)
{
    struct numbers workers = selection->workers;
    struct slice all = *target->slices;
    all.hosts = target->hosts;
    if (selection->chips.count && all.unknown_tpu)
        return slice_refuse_unknown(&all, err);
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
    struct slice part = part_of_hosts(target->arena, &all, workers);
    return narrow_to(target, &part, err);
}

static int find_layout(struct target *target, bool is_needed, struct layout *layout,
                       struct error *err)
{
    const struct job_spec *spec = target->spec;
    const struct shape *shape = &target->slices->shape;
    const char *path = target->layout_path;
    if (target->source->has_phantoms) {
        *layout = layout_in_worker_order(target->arena, shape);
        return 0;
    }
    if (spec->dry_run && is_needed)
        selection_recall_layout(target->arena, path, shape, layout);
    if (spec->dry_run || shape_hosts(shape) == 1)
        return 0;
    bool is_asked_for = spec->probe && !target->is_restarting;
    if (is_asked_for || (is_needed && !layout_cache_read(target->arena, path, shape, layout)))
        return probe_run(target, layout, err);
    return 0;
}

static int measure(const struct target *target, struct selection selection, struct extent *extent,
                   struct error *err)
{
    const struct shape *shape = &target->slices->shape;
    bool is_multislice = target->slice_count > 1;
    /* --shard runs one process on each host, which drives all of its devices. */
    if (target->spec->shard && selection.processes_per_host == 1)
        selection.processes_per_host = selection.chips.count ? 0 : shape_nodes_per_host(shape);
    if (is_multislice && selection.devices == target_devices(target))
        selection.devices = 0;
    if (is_multislice)
        selection.hosts = 0;
    if (is_multislice && (selection.devices || selection.workers.count || selection.chips.count))
        return error_usage(err, "a multislice job uses all %d devices of its slices",
                           target_devices(target));
    if (selection_measure(target->arena, shape, &selection, extent, err) < 0)
        return -1;
    if (is_multislice && !extent_is_whole(*extent, shape))
        return error_usage(err, "a multislice job uses every chip of each host");
    return 0;
}

static int take_part(struct target *target, const struct selection *selection, struct error *err)
{
    const struct slice *whole = target->slices;
    struct extent extent = {0};
    struct layout layout;
    struct slice part;
    if (measure(target, *selection, &extent, err) < 0 ||
        find_layout(target, extent_needs_layout(extent, &whole->shape), &layout, err) < 0)
        return -1;
    if (extent_is_whole(extent, &whole->shape))
        return 0;
    if (part_cut(target->arena, whole, selection->workers, extent, &layout, &part, err) < 0)
        return -1;
    return narrow_to(target, &part, err);
}

/* A job that stays on this host needs to know nothing of the others, nor of their launchers. */
static bool stays_here(const struct target *target, const struct selection *selection)
{
    const struct slice *slice = target->slices;
    struct extent extent = {0};
    struct error ignored;
    if (!target->source->is_here || target->device != DEVICE_TPU || slice->worker_id == NO_WORKER ||
        target->spec->probe || measure(target, *selection, &extent, &ignored) < 0 ||
        extent.hosts > 1 || extent_is_whole(extent, &slice->shape))
        return false;
    return !selection->workers.count ||
           (selection->workers.at[0] == slice->worker_id && slice->hosts.count == 0);
}

static int narrow(struct target *target, const struct selection *selection, struct error *err)
{
    bool uses_chips = selection->chips.count || target->spec->uses_devices;
    /* --num_machines counts the hosts of the part, so the whole is not held to it. */
    int wanted_count = target->slices->hosts.count > 0 ? UNSET : target->spec->num_machines;
    if (!stays_here(target, selection) && target_share(target, wanted_count, err) < 0)
        return -1;
    if (uses_chips && target->source->must_be_asked && target->device == DEVICE_ANY &&
        !target->spec->dry_run && target_learn_type(target, selection->workers, err) < 0)
        return -1;
    if (uses_chips && target->device == DEVICE_TPU)
        return take_part(target, selection, err);
    return take_any_hosts(target, selection, err);
}

int target_select(struct target *target, struct error *err)
{
    struct selection selection;
    if (selection_read(target->arena, target->spec, target->slices, &selection, err) < 0)
        return -1;
    if (is_empty(&selection) && !target->spec->probe)
        return target_share(target, target->spec->num_machines, err);
    return narrow(target, &selection, err) < 0 ? -1 : check_host_count(target, err);
}
