#include "rehearse/program/links.h"

#include "base/text.h"
#include "topology/rates.h"

#include <math.h>
#include <string.h>

static const double HOP_SECONDS = 1e-6;
static const double BETWEEN_SLICES_SECONDS = 50e-6;

/* The part of the torus that a group of chips takes up. */
struct span {
    double links; /* that can bring data to each chip at once */
    double hops;  /* from one end to the other */
    double cut;   /* the links across its narrowest middle */
};

int hardware_devices(const struct hardware *hardware)
{
    return shape_devices(&hardware->shape) * hardware->slices;
}

static bool axis_wraps(const struct shape *shape, int axis)
{
    const char *wrap = shape_wrap(shape);
    for (; wrap && axis > 0; axis--)
        wrap = strchr(wrap, ',') + 1;
    return wrap && text_after(wrap, "true");
}

static struct span span_of_box(const struct shape *shape, const double *sides, double chips)
{
    struct bounds grid = shape_chip_grid(shape);
    struct span span = {.cut = INFINITY};
    for (int axis = AXIS_X; axis <= AXIS_Z; axis++) {
        if (sides[axis] <= 1)
            continue;
        double ways = sides[axis] == grid.at[axis] && axis_wraps(shape, axis) ? 2 : 1;
        span.links += ways;
        span.hops += ceil((sides[axis] - 1) / ways);
        span.cut = fmin(span.cut, ways * chips / sides[axis]);
    }
    return span;
}

/* A program numbers its devices by its mesh, and not by their places. The mesh is taken to be laid
 * out as JAX does it: on whole axes if some multiply to the group's size, and else on a box. */
static struct span span_of(const struct shape *shape, double chips)
{
    struct bounds grid = shape_chip_grid(shape);
    struct span best = {0};
    for (int axes = 1; axes < 1 << AXIS_CORE; axes++) {
        double sides[AXIS_CORE];
        for (int axis = AXIS_X; axis <= AXIS_Z; axis++)
            sides[axis] = axes >> axis & 1 ? grid.at[axis] : 1;
        struct span span = span_of_box(shape, sides, chips);
        if (sides[AXIS_X] * sides[AXIS_Y] * sides[AXIS_Z] == chips && span.links > best.links)
            best = span;
    }
    if (best.links > 0)
        return best;
    double sides[AXIS_CORE];
    double left = chips;
    for (int axis = AXIS_Z; axis >= AXIS_X; axis--) {
        double even = axis == AXIS_Y && left <= grid.at[axis] && left >= 4 ? left / 2 : left;
        sides[axis] = fmin(even, grid.at[axis]);
        left = ceil(left / sides[axis]);
    }
    return span_of_box(shape, sides, chips);
}

double collective_bytes(const struct block *block, const struct node *collective)
{
    double sent = 0;
    for (size_t i = 0; i < collective->operand_count; i++)
        sent = fmax(sent, hlo_unpadded_bytes(block->nodes[collective->operands[i]].array));
    return fmax(sent, hlo_unpadded_bytes(collective->array));
}

double collective_size(const struct hardware *hardware, const struct node *collective)
{
    double size = hlo_group(collective->instruction).size;
    return size > 0 ? fmin(size, hardware_devices(hardware)) : hardware_devices(hardware);
}

static double slices_spanned(const struct hardware *hardware, const struct node *collective)
{
    struct hlo_group group = hlo_group(collective->instruction);
    double reached = floor(group.last / shape_devices(&hardware->shape)) + 1;
    return group.size > 0 ? fmax(1, fmin(hardware->slices, fmin(group.size, reached)))
                          : hardware->slices;
}

static double seconds_in_slice(const struct shape *shape, enum hlo_op op, double bytes,
                               double devices)
{
    const struct rates *rates = generation_rates(shape->generation);
    double per_chip = shape->generation->devices_per_chip;
    double chips = fmin(ceil(devices / per_chip), shape_chips(shape));
    if (chips <= 1)
        return devices > 1 ? bytes / rates->hbm : 0;
    struct span span = span_of(shape, chips);
    double busiest_link = op == HLO_ALL_TO_ALL ? bytes * devices / 4 / span.cut
                                               : bytes * (chips - 1) / chips / span.links;
    return fmax(span.hops * HOP_SECONDS, busiest_link / rates->link);
}

double collective_seconds(const struct hardware *hardware, const struct block *block,
                          const struct node *collective)
{
    const struct generation *generation = hardware->shape.generation;
    const struct rates *rates = generation_rates(generation);
    double bytes = collective_bytes(block, collective);
    if (collective->op == HLO_PERMUTE)
        return fmax(HOP_SECONDS, bytes / rates->link);
    double slices = slices_spanned(hardware, collective);
    double devices = collective_size(hardware, collective) / slices;
    double seconds = seconds_in_slice(&hardware->shape, collective->op, bytes, devices);
    if (slices > 1) {
        double own = collective->op == HLO_ALL_TO_ALL ? bytes : bytes / devices;
        seconds += BETWEEN_SLICES_SECONDS + own * (slices - 1) / slices *
                                                generation->devices_per_chip /
                                                rates->between_slices;
    }
    return collective->op == HLO_ALL_REDUCE ? 2 * seconds : seconds;
}

const char *collective_name(const struct node *collective)
{
    return collective->op == HLO_ALL_GATHER       ? "all-gather"
           : collective->op == HLO_ALL_REDUCE     ? "all-reduce"
           : collective->op == HLO_REDUCE_SCATTER ? "reduce-scatter"
           : collective->op == HLO_ALL_TO_ALL     ? "all-to-all"
                                                  : "collective-permute";
}
