#include "topology/selection.h"

#include "base/text.h"

static int host_chips(const struct shape *shape)
{
    return bounds_volume(shape->chips_per_host);
}

static int host_devices(const struct shape *shape)
{
    return host_chips(shape) * shape->generation->devices_per_chip;
}

static unsigned run_of_chips(int first, int count)
{
    return ((1U << count) - 1) << first;
}

static bool can_have_devices(const struct shape *shape, int devices)
{
    if (devices < host_devices(shape))
        return devices > 0 && host_devices(shape) % devices == 0;
    return devices % host_devices(shape) == 0 &&
           layout_has_block_of(shape, devices / host_devices(shape));
}

/* Names the counts of devices on either side of `devices` that work, in units of `unit`. */
static int suggest_counts(const struct shape *shape, int devices, int unit, struct error *err)
{
    int below = 0;
    int above = 0;
    for (int count = unit; count <= shape_devices(shape) && !above; count += unit) {
        if (can_have_devices(shape, count))
            *(count < devices ? &below : &above) = count / unit;
    }
    if (below && above)
        return error_hint(err, "the nearest counts that work are %d and %d", below, above);
    return error_hint(err, "the nearest count that works is %d", below ? below : above);
}

static int measure_workers(const struct shape *shape, struct numbers workers, struct error *err)
{
    int count = (int)workers.count;
    int hosts = shape_hosts(shape);
    if (workers.at[count - 1] >= hosts) {
        error_usage(err, "--workers names worker %d, but this %s has %d host%s",
                    workers.at[count - 1], shape_type(shape).text, hosts, text_plural(hosts));
        return error_hint(err, "workers are numbered from 0 to %d", hosts - 1);
    }
    if (layout_has_block_of(shape, count))
        return 0;
    error_usage(err, "--workers names %d hosts, and no %d hosts of a %s are cabled as a block",
                count, count, shape_type(shape).text);
    return suggest_counts(shape, count * host_devices(shape), host_devices(shape), err);
}

static const char *chips_flag(struct arena *arena, int first, int count)
{
    struct numbers chips = {0};
    for (int i = 0; i < count; i++)
        numbers_push(arena, &chips, first + i);
    return arena_printf(arena, "--chips %s", numbers_format(arena, chips));
}

static int check_chips_exist(struct arena *arena, const struct shape *shape,
                             const struct selection *selection, struct error *err)
{
    struct numbers chips = selection->chips;
    struct numbers visible = selection->visible_chips;
    int last = chips.at[chips.count - 1];
    if (visible.count == 0 && last >= host_chips(shape)) {
        error_usage(err, "--chips names chip %d, but a host of this %s has %d", last,
                    shape_type(shape).text, host_chips(shape));
        return error_hint(err, "chips are numbered from 0 to %d on each host",
                          host_chips(shape) - 1);
    }
    for (size_t i = 0; i < chips.count && visible.count > 0; i++) {
        if (numbers_find(visible, chips.at[i]) < 0) {
            error_usage(err, "--chips names chip %d, but the TPU_* variables allow only %s",
                        chips.at[i], numbers_format(arena, visible));
            return error_hint(err, "to use others, unset those that `env | grep TPU_` shows");
        }
    }
    return 0;
}

/* Chips are cabled in pairs, and pairs of pairs. */
static int measure_chips(struct arena *arena, const struct shape *shape,
                         const struct selection *selection, unsigned *mask, struct error *err)
{
    struct numbers chips = selection->chips;
    int count = (int)chips.count;
    int first = chips.at[0];
    int last = chips.at[count - 1];
    if (check_chips_exist(arena, shape, selection, err) < 0)
        return -1;
    if (host_chips(shape) % count == 0 && first % count == 0 && last == first + count - 1) {
        int base = selection->visible_chips.count ? selection->visible_chips.at[0] : 0;
        *mask = count == host_chips(shape) ? 0 : run_of_chips(first - base, count);
        return 0;
    }
    int fewer = 1;
    while (2 * fewer <= count)
        fewer *= 2;
    int other = fewer == count ? fewer : 2 * fewer;
    error_usage(err, "chips %s are not cabled as a block", numbers_format(arena, chips));
    return error_hint(err, "the nearest that are: %s, or %s",
                      chips_flag(arena, first - first % fewer, fewer),
                      chips_flag(arena, last - last % other, other));
}

/* torchrun counts one host's processes. People also write its devices, for a whole host. */
static int count_devices(const struct shape *shape, const struct selection *selection, int *devices,
                         struct error *err)
{
    int processes = selection->processes_per_host;
    *devices = selection->devices;
    if (!processes || *devices)
        return 0;
    int hosts = selection->workers.count ? (int)selection->workers.count : selection->hosts;
    int nodes = shape_nodes_per_host(shape);
    if (processes == nodes || processes == host_devices(shape)) {
        *devices = host_devices(shape) * (hosts ? hosts : shape_hosts(shape));
        return 0;
    }
    if (processes < nodes && nodes % processes == 0 && hosts <= 1) {
        *devices = processes == 1 ? 1 : processes * generation_devices_per_node(shape->generation);
        return 0;
    }
    error_usage(err, "--nproc-per-node is %d, but each host of this %s runs %d processes",
                processes, shape_type(shape).text, nodes);
    return error_hint(err, "leave the flag out, or use one host and a count that divides %d",
                      nodes);
}

static int check_count(const struct shape *shape, int devices, struct error *err)
{
    if (can_have_devices(shape, devices))
        return 0;
    int all = shape_devices(shape);
    if (devices > all) {
        error_usage(err, "--num_processes is %d, but this %s has %d device%s", devices,
                    shape_type(shape).text, all, text_plural(all));
        return error_hint(err, "leave the flag out to use them all");
    }
    error_usage(err, "--num_processes is %d, and no %d devices of a %s are cabled as a block",
                devices, devices, shape_type(shape).text);
    return suggest_counts(shape, devices, 1, err);
}

static int extent_chips(struct extent extent, const struct shape *shape)
{
    return extent.chips ? __builtin_popcount(extent.chips) : host_chips(shape);
}

/* The count fills in what --workers and --chips left open. */
static int apply_count(const struct shape *shape, const struct selection *selection, int devices,
                       struct extent *extent, struct error *err)
{
    int per_chip = shape->generation->devices_per_chip;
    if (check_count(shape, devices, err) < 0)
        return -1;
    if (!selection->workers.count && !extent->chips)
        extent->hosts = devices > host_devices(shape) ? devices / host_devices(shape) : 1;
    if (!selection->chips.count && extent->hosts == 1 && devices < host_devices(shape) &&
        host_chips(shape) > 1)
        extent->chips = run_of_chips(0, (devices + per_chip - 1) / per_chip);

    int chips = extent->hosts * extent_chips(*extent, shape);
    extent->is_one_device = chips == 1 && devices < per_chip;
    if (extent->is_one_device || devices == chips * per_chip)
        return 0;
    error_usage(err, "the job is to have %d device%s, but %s selects %d", devices,
                text_plural(devices), selection->chips.count ? "--chips" : "--workers",
                chips * per_chip);
    return error_hint(err, "leave one of the flags out");
}

int selection_measure(struct arena *arena, const struct shape *shape,
                      const struct selection *selection, struct extent *extent, struct error *err)
{
    *extent = (struct extent){.hosts = shape_hosts(shape)};
    int devices;
    if ((selection->workers.count && measure_workers(shape, selection->workers, err) < 0) ||
        (selection->chips.count &&
         measure_chips(arena, shape, selection, &extent->chips, err) < 0) ||
        count_devices(shape, selection, &devices, err) < 0)
        return -1;
    if (selection->workers.count || selection->chips.count)
        extent->hosts = selection->workers.count ? (int)selection->workers.count : 1;
    if (extent->chips && extent->hosts > 1) {
        error_usage(err, "--chips takes part of one host, and --workers names %d", extent->hosts);
        return error_hint(err, "name one worker, or leave --chips out");
    }
    return devices ? apply_count(shape, selection, devices, extent, err) : 0;
}

bool extent_is_whole(struct extent extent, const struct shape *shape)
{
    return extent.hosts == shape_hosts(shape) && !extent.chips && !extent.is_one_device;
}

bool extent_needs_layout(struct extent extent, const struct shape *shape)
{
    return extent.hosts > 1 && extent.hosts < shape_hosts(shape);
}
