#include "rehearse/program/timing.h"

#include "base/text.h"
#include "topology/rates.h"

#include <math.h>

enum { SUBLANES = 8 };

/* How well the hardware is used. The shares are of the published rates. */
struct pace {
    double matrix_speed; /* times the generation's fitted shares */
    double hbm_share;
    double link_share;
    double gather_overlap; /* the share that can run beside the arithmetic */
    double reduction_overlap;
    double awaited_overlap;
    double operation_seconds;
    double launch_seconds;
};

/* clang-format off */
static const struct pace PACES[BOUND_COUNT] = {
    /*          matrix  HBM   link  overlap:                   each:
     *          speed   share share gather reduction awaited   operation launch */
    [LOW] =    {1.25,   1.0,  1.0,  1.0,   1.0,      0.8,      0,        5e-6},
    [LIKELY] = {1.0,    0.8,  0.65, 0.9,   0.7,      0.5,      1e-6,     30e-6},
    [HIGH] =   {0.8,    0.6,  0.55, 0,     0,        0,        3e-6,     200e-6},
};
/* clang-format on */

/* Gathers of weights can be fetched ahead, and reductions of gradients finished later. An awaited
 * collective stands between two products, so little can run beside it. */
enum traffic { GATHERS, REDUCTIONS, AWAITED, HOST_COPIES, TRAFFIC_COUNT };

struct clock {
    const struct hardware *hardware;
    const struct hlo_module *module;
    const struct rates *rates;
    double devices_per_chip;
};

static double rounded_up(double size, double unit)
{
    return ceil(size / unit) * unit;
}

double timing_fill(const struct hardware *hardware, struct hlo_product p)
{
    double width = generation_rates(hardware->shape.generation)->matrix_width;
    double padded = rounded_up(p.depth, width) *
                    fmin(rounded_up(p.rows, SUBLANES) * rounded_up(p.columns, width),
                         rounded_up(p.columns, SUBLANES) * rounded_up(p.rows, width));
    return padded > 0 ? p.rows * p.depth * p.columns / padded : 1;
}

/* What one operation asks of the device. */
struct demand {
    double flops;
    double matrix_seconds; /* at the peak rate */
    double matrix_share;
    double bytes;
};

/* A product's result goes straight into the one elementwise operation that uses it. */
static bool is_epilogue(const struct node *node, const struct node *source, const int readers)
{
    return source->kind == NODE_PRODUCT && readers == 1 && !source->is_result &&
           (node->kind == NODE_FUSIBLE || node->kind == NODE_REDUCE || node->kind == NODE_UPDATE);
}

static double bytes_moved(const struct block *block, const struct node *node, const int *readers)
{
    if (node->kind == NODE_UPDATE)
        return node->op == HLO_SCATTER ? 3 * hlo_operand(node->instruction, 2)->bytes
                                       : 2 * hlo_operand(node->instruction, 1)->bytes;
    if (node->kind == NODE_CARRY && block->nodes[node->operands[0]].is_stored)
        return 0;
    double bytes = node->bytes;
    for (size_t i = 0; i < node->source_count && !node->is_sibling; i++) {
        const struct node *source = &block->nodes[node->sources[i].node];
        bool is_never_written = is_epilogue(node, source, readers[node->sources[i].node]);
        bytes += (is_never_written ? -1 : 1) * node->sources[i].share * source->bytes;
    }
    return fmax(0, bytes);
}

static struct demand demand_of(const struct clock *clock, const struct block *block,
                               const struct node *node, const int *readers)
{
    double peak = clock->rates->matrix / clock->devices_per_chip;
    struct demand demand = {.matrix_share = 1, .bytes = bytes_moved(block, node, readers)};
    if (node->kind == NODE_PRODUCT) {
        struct hlo_product p = hlo_product(node->instruction);
        bool is_doubled =
            text_equal(hlo_operand(node->instruction, 0)->type, clock->rates->doubled_type);
        demand.flops = 2 * p.batch * p.rows * p.depth * p.columns;
        if (demand.flops > 0)
            demand.matrix_seconds = demand.flops * p.passes / timing_fill(clock->hardware, p) /
                                    (is_doubled ? 2 * peak : peak);
        demand.matrix_share = clock->rates->product_share;
    } else if (node->kind == NODE_KERNEL && !node->is_sibling) {
        demand.flops = fmax(0, hlo_configured(clock->module, node->instruction, "flops"));
        demand.bytes =
            fmax(demand.bytes, hlo_configured(clock->module, node->instruction, "bytes"));
        demand.matrix_seconds = demand.flops / peak;
        demand.matrix_share = clock->rates->kernel_share;
    }
    return demand;
}

static void add_operation(const struct clock *clock, const struct node *node, struct demand demand,
                          struct timing *timing)
{
    timing->flops += demand.flops;
    double vector = node->vector_work * clock->devices_per_chip / clock->rates->vector;
    for (int bound = LOW; bound < BOUND_COUNT; bound++) {
        const struct pace *pace = &PACES[bound];
        double share = fmin(1, demand.matrix_share * pace->matrix_speed);
        double arithmetic = fmax(vector, demand.matrix_seconds / share);
        double memory =
            demand.bytes * clock->devices_per_chip / (clock->rates->hbm * pace->hbm_share);
        timing->seconds[bound][arithmetic > memory ? BY_ARITHMETIC : BY_MEMORY] +=
            fmax(arithmetic, memory) + pace->operation_seconds;
    }
}

static void add_waits(const struct clock *clock, const double *traffic, struct timing *timing,
                      const struct timing *own)
{
    for (int bound = LOW; bound < BOUND_COUNT; bound++) {
        const struct pace *pace = &PACES[bound];
        double busy = own->seconds[bound][BY_ARITHMETIC] + own->seconds[bound][BY_MEMORY];
        double links = traffic[GATHERS] + traffic[REDUCTIONS] + traffic[AWAITED];
        double hideable = pace->gather_overlap * traffic[GATHERS] +
                          pace->reduction_overlap * traffic[REDUCTIONS] +
                          pace->awaited_overlap * traffic[AWAITED];
        double cover = bound == LOW ? busy : clock->rates->link_cover * busy;
        timing->seconds[bound][BY_LINKS] +=
            links / pace->link_share - fmin(hideable / pace->link_share, cover);
        /* Copies to and from the host have engines of their own. */
        timing->seconds[bound][BY_HOST] +=
            fmax(0, traffic[HOST_COPIES] - (bound == HIGH ? busy / 2 : busy));
    }
}

/* Counts each node's stored readers, and marks those that some product or kernel waits for. */
static void look_ahead(const struct block *block, int *readers, bool *is_awaited)
{
    for (size_t i = block->count; i-- > 0;) {
        const struct node *node = &block->nodes[i];
        bool is_busy = node->kind == NODE_PRODUCT || node->kind == NODE_KERNEL || node->body;
        for (size_t k = 0; k < node->source_count && node->is_stored; k++) {
            readers[node->sources[k].node] += !node->is_sibling;
            is_awaited[node->sources[k].node] |= is_busy || is_awaited[i];
        }
    }
}

static struct timing time_block(const struct clock *clock, const struct block *block)
{
    SCOPED_ARENA scratch = {0};
    int *readers = arena_array(&scratch, block->count, sizeof *readers);
    bool *is_awaited = arena_array(&scratch, block->count, sizeof *is_awaited);
    look_ahead(block, readers, is_awaited);
    struct timing own = {0};
    struct timing loops = {0};
    double traffic[TRAFFIC_COUNT] = {0};
    for (size_t i = 0; i < block->count; i++) {
        const struct node *node = &block->nodes[i];
        if (node->body) {
            struct timing trip = time_block(clock, node->body);
            timing_add(&loops, &trip, node->body->trips);
        } else if (node->kind == NODE_COLLECTIVE) {
            traffic[node->is_weight ? GATHERS
                    : is_awaited[i] ? AWAITED
                                    : REDUCTIONS] +=
                collective_seconds(clock->hardware, block, node);
            if (collective_size(clock->hardware, node) > 1)
                own.collective_bytes += collective_bytes(block, node);
        } else if (node->kind == NODE_TRANSFER) {
            traffic[HOST_COPIES] +=
                node->array->bytes * clock->devices_per_chip / clock->rates->host;
        } else if (node->is_stored && node->kind != NODE_INPUT && node->kind != NODE_GATE) {
            add_operation(clock, node, demand_of(clock, block, node, readers), &own);
        }
    }
    add_waits(clock, traffic, &loops, &own);
    timing_add(&own, &loops, 1);
    return own;
}

struct timing timing_of(const struct hardware *hardware, const struct hlo_module *module,
                        const struct block *entry)
{
    const struct generation *generation = hardware->shape.generation;
    struct clock clock = {hardware, module, generation_rates(generation),
                          generation->devices_per_chip};
    struct timing timing = time_block(&clock, entry);
    /* The host launches a program while the one before it runs, so only short ones wait. */
    for (int bound = LOW; bound < BOUND_COUNT; bound++)
        timing.seconds[bound][BY_HOST] +=
            fmax(0, PACES[bound].launch_seconds - timing_total(&timing, bound));
    return timing;
}

void timing_add(struct timing *sum, const struct timing *more, double times)
{
    sum->flops += times * more->flops;
    sum->collective_bytes += times * more->collective_bytes;
    for (int bound = LOW; bound < BOUND_COUNT; bound++) {
        for (int limit = 0; limit < LIMIT_COUNT; limit++)
            sum->seconds[bound][limit] += times * more->seconds[bound][limit];
    }
}

double timing_total(const struct timing *timing, enum bound bound)
{
    double total = 0;
    for (int limit = 0; limit < LIMIT_COUNT; limit++)
        total += timing->seconds[bound][limit];
    return total;
}
