#include "topology/shape.h"

#include "base/buf.h"
#include "base/text.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

enum {
    CUBE_SIDE = 4, /* three-dimensional pods are cabled from 4x4x4 cubes */
    CUBE_CHIPS = CUBE_SIDE * CUBE_SIDE * CUBE_SIDE,
    FLAT_POD_SIDE = 16,
    POD_HOST_CHIPS = 4,
};

static bool is_power_of_two(int n)
{
    return n > 0 && (n & (n - 1)) == 0;
}

/* As square as powers of two allow: 2x2, 2x4, 4x4, 4x8. */
static struct bounds flat_grid(int chips)
{
    int x = 1;
    while (x * x * 4 <= chips)
        x *= 2;
    return BOUNDS(x, chips / x, 1);
}

/* Less than a cube: 2x2x1, 2x2x2, 2x2x4, 2x4x4. */
static struct bounds partial_cube_grid(int chips)
{
    if (chips == 1)
        return BOUNDS(1, 1, 1);
    int y = chips > 16 ? 4 : 2;
    return BOUNDS(2, y, chips / (2 * y));
}

/* Whole cubes: the box with the shortest long side, and of those the longest short side. */
static struct bounds cubes_grid(int cubes)
{
    struct bounds best = BOUNDS(1, 1, cubes);
    for (int x = 1; x * x * x <= cubes; x++) {
        for (int y = x; x * y * y <= cubes; y++) {
            if (cubes % (x * y) == 0 && cubes / (x * y) <= best.at[AXIS_Z])
                best = BOUNDS(x, y, cubes / (x * y));
        }
    }
    return bounds_multiply(best, BOUNDS(CUBE_SIDE, CUBE_SIDE, CUBE_SIDE));
}

static bool size_exists(const struct generation *generation, int chips)
{
    if (chips < generation->min_chips || chips > generation->max_chips || chips == 2)
        return false;
    if (chips > generation->max_host_chips && chips < generation->min_pod_chips)
        return false;
    if (text_equal(generation->name, "v2") && chips == 32)
        return false; /* the one gap in a series: there is no v2-64 */
    return is_power_of_two(chips) || (generation->axes == 3 && chips % CUBE_CHIPS == 0);
}

static bool shape_for_grid(const struct generation *generation, struct bounds grid,
                           struct shape *shape)
{
    int chips = bounds_volume(grid);
    shape->generation = generation;
    shape->chips_per_host = flat_grid(chips <= generation->max_host_chips ? chips : POD_HOST_CHIPS);
    return bounds_divide(grid, shape->chips_per_host, &shape->hosts);
}

bool shape_for_chips(const struct generation *generation, int chips, struct shape *shape)
{
    if (!size_exists(generation, chips))
        return false;
    if (generation->axes == 2)
        return shape_for_grid(generation, flat_grid(chips), shape);
    if (chips < CUBE_CHIPS)
        return shape_for_grid(generation, partial_cube_grid(chips), shape);
    return shape_for_grid(generation, cubes_grid(chips / CUBE_CHIPS), shape);
}

void shape_spread_over(struct shape *shape, size_t hosts)
{
    if (shape_hosts(shape) != 1 || (size_t)shape_chips(shape) != hosts * POD_HOST_CHIPS)
        return;
    struct bounds each = flat_grid(POD_HOST_CHIPS);
    if (bounds_divide(shape_chip_grid(shape), each, &shape->hosts))
        shape->chips_per_host = each;
}

static int unknown_generation(const char *type, struct error *err)
{
    SCOPED_BUF names = {0};
    for (size_t i = 0; i < GENERATION_COUNT; i++)
        buf_printf(&names, "%s%s", i ? ", " : "", GENERATIONS[i].name);
    error_usage(err, "unknown accelerator type '%s'", type);
    return error_hint(err, "a type is a generation (%s) and a size, such as v4-8 or v6e-16",
                      buf_text(&names));
}

static int unknown_size(const char *type, const struct generation *generation, int cores,
                        struct error *err)
{
    int below = 0;
    int above = 0;
    for (int chips = 1; chips <= generation->max_chips && !above; chips++) {
        int size = chips * generation->cores_per_chip;
        if (size_exists(generation, chips))
            *(size < cores ? &below : &above) = size;
    }
    const char *name = generation->name;
    error_usage(err, "unknown accelerator type '%s': %s has no slice of that size", type, name);
    if (below && above)
        return error_hint(err, "the nearest are %s-%d and %s-%d", name, below, name, above);
    return error_hint(err, "the nearest is %s-%d", name, below ? below : above);
}

static int parse_grid(const char *type, const struct generation *generation, struct bounds grid,
                      struct shape *shape, struct error *err)
{
    int chips = bounds_volume(grid);
    struct shape usual;
    if (!shape_for_chips(generation, chips, &usual))
        return unknown_size(type, generation, chips * generation->cores_per_chip, err);

    bool has_stray_axis = grid.at[AXIS_CORE] > 1 || (generation->axes == 2 && grid.at[AXIS_Z] > 1);
    if (has_stray_axis || !shape_for_grid(generation, grid, shape)) {
        error_usage(err, "unknown accelerator type '%s': hosts do not tile that grid", type);
        return error_hint(err, "the usual grid of %d chips is %s-%s", chips, generation->name,
                          shape_topology(&usual).text);
    }
    return 0;
}

int shape_parse(const char *type, struct shape *shape, struct error *err)
{
    char name[sizeof(struct type_name)];
    const char *dash = strchr(type, '-');
    if (!dash)
        return unknown_generation(type, err);
    snprintf(name, sizeof name, "%.*s", (int)(dash - type), type);
    const struct generation *generation = generation_by_name(name);
    if (!generation)
        return unknown_generation(type, err);

    struct bounds grid;
    if (bounds_parse(dash + 1, &grid))
        return parse_grid(type, generation, grid, shape, err);

    int cores;
    if (!text_to_int(dash + 1, 0, INT_MAX, &cores))
        return unknown_generation(type, err);
    if (cores % generation->cores_per_chip != 0 ||
        !shape_for_chips(generation, cores / generation->cores_per_chip, shape))
        return unknown_size(type, generation, cores, err);
    return 0;
}

struct type_name shape_type(const struct shape *shape)
{
    struct type_name name;
    snprintf(name.text, sizeof name.text, "%s-%d", shape->generation->type_prefix,
             shape_chips(shape) * shape->generation->cores_per_chip);
    return name;
}

struct bounds shape_chip_grid(const struct shape *shape)
{
    return bounds_multiply(shape->hosts, shape->chips_per_host);
}

int shape_hosts(const struct shape *shape)
{
    return bounds_volume(shape->hosts);
}

int shape_chips(const struct shape *shape)
{
    return bounds_volume(shape_chip_grid(shape));
}

int shape_devices(const struct shape *shape)
{
    return shape_chips(shape) * shape->generation->devices_per_chip;
}

int shape_nodes_per_host(const struct shape *shape)
{
    return bounds_volume(shape->chips_per_host) * shape->generation->nodes_per_chip;
}

struct bounds_text shape_topology(const struct shape *shape)
{
    return bounds_format_topology(shape_chip_grid(shape), shape->generation->axes);
}

const char *shape_wrap(const struct shape *shape)
{
    static const char *const FLAT[2][2] = {{"false,false,false", "false,true,false"},
                                           {"true,false,false", "true,true,false"}};
    if (!shape->generation->publishes_wrap)
        return NULL;
    struct bounds grid = shape_chip_grid(shape);
    if (shape->generation->axes == 2)
        return FLAT[grid.at[AXIS_X] == FLAT_POD_SIDE][grid.at[AXIS_Y] == FLAT_POD_SIDE];
    bool whole_cubes = grid.at[AXIS_X] >= CUBE_SIDE && grid.at[AXIS_Y] >= CUBE_SIDE &&
                       grid.at[AXIS_Z] >= CUBE_SIDE;
    return whole_cubes ? "true,true,true" : "false,false,false";
}
