#include "topology/layout.h"

enum { MAX_SUGGESTIONS = 3, NOBODY = -1 };

struct layout layout_in_worker_order(struct arena *arena, const struct shape *shape)
{
    return (struct layout){shape->hosts, numbers_below(arena, (size_t)shape_hosts(shape)).at};
}

static bool locate_host(const struct shape *shape, struct bounds corner, int *position)
{
    struct bounds host = {{0}};
    for (int axis = AXIS_X; axis <= AXIS_Z; axis++) {
        int chips = shape->chips_per_host.at[axis];
        host.at[axis] = corner.at[axis] / chips;
        if (corner.at[axis] < 0 || corner.at[axis] % chips ||
            host.at[axis] >= shape->hosts.at[axis])
            return false;
    }
    *position = bounds_index(shape->hosts, host);
    return true;
}

int layout_from_corners(struct arena *arena, const struct shape *shape,
                        const struct bounds *corners, struct layout *layout, struct error *err)
{
    *layout = layout_in_worker_order(arena, shape);
    for (int position = 0; position < shape_hosts(shape); position++)
        layout->worker_at[position] = NOBODY;
    for (int worker = 0; worker < shape_hosts(shape); worker++) {
        const int *at = corners[worker].at;
        int position;
        if (!locate_host(shape, corners[worker], &position) ||
            layout->worker_at[position] != NOBODY) {
            return error_set(err, "worker %d has its chips at %d,%d,%d, where a %s has no room",
                             worker, at[AXIS_X], at[AXIS_Y], at[AXIS_Z],
                             shape_topology(shape).text);
        }
        layout->worker_at[position] = worker;
    }
    return 0;
}

/* Steps `*cursor`, which starts at 0, through each size of this volume that tiles the grid. */
static bool next_size(struct bounds grid, int volume, int *cursor, struct bounds *size)
{
    while (*cursor < bounds_volume(grid)) {
        struct bounds last = bounds_position(grid, (*cursor)++);
        struct bounds tiles;
        *size = BOUNDS(last.at[AXIS_X] + 1, last.at[AXIS_Y] + 1, last.at[AXIS_Z] + 1);
        if (bounds_volume(*size) == volume && bounds_divide(grid, *size, &tiles))
            return true;
    }
    return false;
}

bool layout_has_block_of(const struct shape *shape, int hosts)
{
    /* Any divisor of a product is a product of divisors. */
    return hosts > 0 && shape_hosts(shape) % hosts == 0;
}

static struct block block_at(struct arena *arena, const struct layout *layout, struct bounds size,
                             int inside)
{
    struct block block = {.size = size};
    struct bounds within = bounds_position(layout->grid, inside);
    for (int i = 0; i < bounds_volume(size); i++) {
        struct bounds position = bounds_position(size, i);
        for (int axis = AXIS_X; axis <= AXIS_Z; axis++)
            position.at[axis] += within.at[axis] - within.at[axis] % size.at[axis];
        numbers_push(arena, &block.workers,
                     layout->worker_at[bounds_index(layout->grid, position)]);
    }
    return block;
}

static int position_of(const struct layout *layout, int worker)
{
    return numbers_find((struct numbers){layout->worker_at, (size_t)bounds_volume(layout->grid)},
                        worker);
}

struct block layout_block_around(struct arena *arena, const struct shape *shape,
                                 const struct layout *layout, int worker, int hosts)
{
    struct shape usual;
    struct bounds size;
    struct bounds tiles;
    int cursor = 0;
    if (shape_for_chips(shape->generation, hosts * bounds_volume(shape->chips_per_host), &usual) &&
        shape_hosts(&usual) == hosts && bounds_divide(layout->grid, usual.hosts, &tiles))
        size = usual.hosts;
    else
        next_size(layout->grid, hosts, &cursor, &size);
    return block_at(arena, layout, size, position_of(layout, worker));
}

static size_t count_shared(struct numbers a, struct numbers b)
{
    size_t shared = 0;
    for (size_t i = 0; i < a.count; i++)
        shared += numbers_find(b, a.at[i]) >= 0;
    return shared;
}

/* Adds the block to those that have most of `workers`. */
static void offer(struct arena *arena, struct block block, size_t shared, size_t *most_shared,
                  struct strings *nearest)
{
    if (shared > *most_shared)
        *nearest = (struct strings){0};
    if (shared < *most_shared || nearest->count == MAX_SUGGESTIONS)
        return;
    *most_shared = shared;
    const char *flag = arena_printf(arena, "--workers %s", numbers_format(arena, block.workers));
    if (!strings_contain(*nearest, flag))
        strings_push(arena, nearest, flag);
}

int layout_find_block(struct arena *arena, const struct layout *layout, struct numbers workers,
                      struct block *block, struct error *err)
{
    struct strings nearest = {0};
    size_t most_shared = 0;
    struct bounds size;
    for (int cursor = 0; next_size(layout->grid, (int)workers.count, &cursor, &size);) {
        for (size_t i = 0; i < workers.count && i < MAX_SUGGESTIONS; i++) {
            *block = block_at(arena, layout, size, position_of(layout, workers.at[i]));
            size_t shared = count_shared(block->workers, workers);
            if (shared == workers.count)
                return 0;
            offer(arena, *block, shared, &most_shared, &nearest);
        }
    }
    error_usage(err, "workers %s are not cabled as a block", numbers_format(arena, workers));
    return error_hint(err, "the nearest that are: %s", strings_join(arena, nearest, ", or "));
}
