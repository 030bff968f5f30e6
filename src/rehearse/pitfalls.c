/* What would go wrong on the slice, besides running out of HBM. */
#include "rehearse/assessment.h"
#include "rehearse/program/origin.h"
#include "topology/rates.h"

#include <math.h>

enum {
    LARGE_BYTES = 64 << 20,
    HUGE_BYTES = 1 << 30,
    FAR_LARGER = 8, /* times */
};

static const double WORTH_SAYING = 0.1; /* of the step's time, or of the HBM */

struct inquiry {
    struct arena *arena;
    struct assessment *a;
    const struct hardware *hardware;
};

/* The site of the step that some measure finds largest. */
struct worst {
    const struct program *program;
    const struct site *site;
    double amount;
    double total; /* over all the step's sites and runs */
    double count; /* of those sites that have any */
};

typedef double measure(const struct inquiry *q, const struct program *program,
                       const struct site *site, const struct worst *known);

static struct worst find_worst(const struct inquiry *q, measure *amount_of,
                               const struct worst *known)
{
    const struct replay *replay = &q->a->replay;
    struct worst worst = {0};
    for (size_t i = 0; i < replay->program_count; i++) {
        const struct program *program = replay->programs[i].program;
        double launches = replay->programs[i].step_launches;
        for (size_t k = 0; launches > 0 && k < program->site_count; k++) {
            const struct site *site = &program->sites[k];
            double amount = amount_of(q, program, site, known);
            worst.total += amount * site->runs * launches;
            worst.count += amount > 0;
            if (amount > worst.amount)
                worst = (struct worst){program, site, amount, worst.total, worst.count};
        }
    }
    return worst;
}

/* "f32[8,128] (train.py:12)". */
static const char *named(const struct inquiry *q, struct worst worst)
{
    const struct node *node = worst.site->node;
    const char *origin = origin_of(q->arena, &worst.program->module, node->instruction);
    const char *shape = hlo_array_text(q->arena, node->array);
    return *origin ? arena_printf(q->arena, "%s (%s)", shape, origin) : shape;
}

PRINTF_LIKE(3) static void add(const struct inquiry *q, const char *kind, const char *format, ...)
{
    struct assessment *a = q->a;
    va_list args;
    va_start(args, format);
    a->pitfalls = arena_grow(q->arena, a->pitfalls, a->pitfall_count, sizeof *a->pitfalls);
    a->pitfalls[a->pitfall_count++] = (struct pitfall){kind, arena_vprintf(q->arena, format, args)};
    va_end(args);
}

static double replicated_bytes(UNUSED const struct inquiry *q, const struct program *program,
                               const struct site *site, UNUSED const struct worst *known)
{
    struct hlo_sharding sharding = site->node->sharding;
    return program->devices > 1 && sharding.is_known && sharding.pieces == 1 ? site->node->bytes
                                                                             : 0;
}

/* Plain data parallelism replicates everything on purpose, so there it must also hurt. */
static void check_replication(const struct inquiry *q)
{
    const struct memory_use *use = &q->a->memory;
    struct worst worst = find_worst(q, replicated_bytes, NULL);
    double whole = use->parts[PART_RESIDENT] * (1 - use->sharded_share);
    bool hurts = worst.amount >= HUGE_BYTES || whole > use->limit / 4;
    if (worst.site && worst.amount >= LARGE_BYTES && (use->shards_state || hurts))
        add(q, "replicated-array",
            "%s takes %s on every device, because it is replicated. Sharded, it would take %s.",
            named(q, worst), assessed_size(worst.amount).text,
            assessed_size(worst.amount / worst.program->devices).text);
}

/* Leaves out those as large as the `known` one: a gather's gradient, or the same in each layer. */
static double sent_bytes(UNUSED const struct inquiry *q, UNUSED const struct program *program,
                         const struct site *site, const struct worst *known)
{
    if (site->node->kind != NODE_COLLECTIVE)
        return 0;
    double bytes = collective_bytes(site->block, site->node);
    return known && bytes * 2 >= known->amount ? 0 : bytes;
}

static void check_collectives(const struct inquiry *q)
{
    struct worst worst = find_worst(q, sent_bytes, NULL);
    if (!worst.site || worst.amount < LARGE_BYTES)
        return;
    struct worst rest = find_worst(q, sent_bytes, &worst);
    const struct site *site = worst.site;
    double seconds = collective_seconds(q->hardware, site->block, site->node) *
                     (worst.total - rest.total) / worst.amount;
    bool matters = seconds > WORTH_SAYING * timing_total(&q->a->step, LIKELY) ||
                   site->node->bytes > WORTH_SAYING * q->a->memory.limit;
    if (matters && rest.count > 1 && worst.amount >= FAR_LARGER * rest.amount)
        add(q, "large-collective",
            "The %s of %s moves %s among %.0f devices, where the rest move at most %s. Check how "
            "that array and its neighbours are sharded.",
            collective_name(site->node), named(q, worst), assessed_size(worst.amount).text,
            collective_size(q->hardware, site->node), assessed_size(rest.amount).text);
}

static void check_host(const struct inquiry *q)
{
    const struct replay *replay = &q->a->replay;
    for (size_t i = 0; i < replay->program_count; i++) {
        if (replay->programs[i].step_compiles == 0)
            continue;
        add(q, "recompile",
            "%s is compiled again in every step, which can take minutes each time and is not in "
            "the step time. Keep shapes fixed, and pass changing numbers as arrays.",
            replay->programs[i].program->module.name);
        break;
    }
    if (replay->repeats && replay->reads > 0)
        add(q, "host-wait",
            "Every step waits for the host, which reads %.0f value%s from the device. Read or "
            "print them only every few steps.",
            replay->reads, text_plural((long)replay->reads));
    const struct shape *shape = &q->hardware->shape;
    double ram =
        (double)generation_host_ram(shape->generation, bounds_volume(shape->chips_per_host));
    if (ram > 0 && q->a->host_bytes > ram)
        add(q, "host-memory",
            "Each host needs %s of RAM and has %s. Offload less, load the weights in shards, or "
            "use more hosts.",
            assessed_size(q->a->host_bytes).text, assessed_size(ram).text);
}

/* Whether no axis grows by as much as there are devices. */
static bool is_rounded_up(const struct node *pad, double devices)
{
    const struct hlo_array *before = hlo_operand(pad->instruction, 0);
    bool is_slight = pad->op == HLO_PAD && before->axes == pad->array->axes;
    for (size_t i = 0; is_slight && i < before->axes; i++)
        is_slight = (double)(pad->array->sizes[i] - before->sizes[i]) < devices;
    return is_slight;
}

/* The partitioner pads an axis that the devices do not divide, and then deals out the parts. */
static double uneven_bytes(UNUSED const struct inquiry *q, const struct program *program,
                           const struct site *site, UNUSED const struct worst *known)
{
    const struct node *node = site->node;
    bool deals = node->op == HLO_ALL_TO_ALL && node->operand_count > 0;
    for (size_t i = 1; node->op == HLO_DYNAMIC_SLICE && i < node->operand_count; i++)
        deals |= site->block->nodes[node->operands[i]].is_by_device;
    return deals && is_rounded_up(&site->block->nodes[node->operands[0]], program->devices)
               ? node->bytes
               : 0;
}

static double padding_bytes(UNUSED const struct inquiry *q, const struct program *program,
                            const struct site *site, UNUSED const struct worst *known)
{
    const struct node *node = site->node;
    double wasted = node->bytes - hlo_unpadded_bytes(node->array);
    bool is_own = node->kind != NODE_INPUT || site->block == program->entry;
    return node->is_stored && is_own && wasted * 4 > node->bytes ? wasted : 0;
}

/* The FLOPs that the matrix unit could have done in the time that it multiplies padding. */
static double idle_flops(const struct inquiry *q, UNUSED const struct program *program,
                         const struct site *site, UNUSED const struct worst *known)
{
    if (site->node->kind != NODE_PRODUCT)
        return 0;
    struct hlo_product p = hlo_product(site->node->instruction);
    double fill = timing_fill(q->hardware, p);
    return fill > 0 ? 2 * p.batch * p.rows * p.depth * p.columns * (1 / fill - 1) : 0;
}

static void check_shapes(const struct inquiry *q)
{
    struct worst uneven = find_worst(q, uneven_bytes, NULL);
    if (uneven.site) {
        const struct node *pad = &uneven.site->block->nodes[uneven.site->node->operands[0]];
        add(q, "shape-not-divisible",
            "%s does not divide among its devices, so it is padded to %s (%s).",
            hlo_array_text(q->arena, hlo_operand(pad->instruction, 0)),
            hlo_array_text(q->arena, pad->array),
            origin_of(q->arena, &uneven.program->module, pad->instruction));
    }
    struct worst padded = find_worst(q, padding_bytes, NULL);
    if (padded.site && padded.amount >= LARGE_BYTES)
        add(q, "padding",
            "%s takes %s, of which %s is padding. A TPU stores arrays in tiles of 8 by 128.",
            named(q, padded), assessed_size(padded.site->node->bytes).text,
            assessed_size(padded.amount).text);
    struct worst idle = find_worst(q, idle_flops, NULL);
    const struct rates *rates = generation_rates(q->hardware->shape.generation);
    if (idle.site && idle.total / rates->matrix > WORTH_SAYING * timing_total(&q->a->step, LIKELY))
        add(q, "padding",
            "The product %s fills %.0f%% of the matrix unit, whose width of %d does not divide its "
            "sizes.",
            named(q, idle),
            100 * timing_fill(q->hardware, hlo_product(idle.site->node->instruction)),
            rates->matrix_width);
}

static double is_uncounted_loop(UNUSED const struct inquiry *q,
                                UNUSED const struct program *program, const struct site *site,
                                UNUSED const struct worst *known)
{
    return site->node->body && site->node->body->has_unknown_trips;
}

static double is_uncounted_call(UNUSED const struct inquiry *q, const struct program *program,
                                const struct site *site, UNUSED const struct worst *known)
{
    const struct node *node = site->node;
    if (node->kind == NODE_KERNEL)
        return hlo_configured(&program->module, node->instruction, "flops") < 0;
    return node->kind == NODE_OTHER && node->op == HLO_CUSTOM_CALL;
}

static void note_gaps(const struct inquiry *q)
{
    struct worst loop = find_worst(q, is_uncounted_loop, NULL);
    if (loop.site)
        strings_push(
            q->arena, &q->a->notes,
            arena_printf(q->arena, "The trips of a loop (%s) depend on values, so it counts once.",
                         origin_of(q->arena, &loop.program->module, loop.site->node->instruction)));
    struct worst call = find_worst(q, is_uncounted_call, NULL);
    if (call.site)
        strings_push(
            q->arena, &q->a->notes,
            arena_printf(
                q->arena, "The cost of %s, which makes %s, is unknown; only its arrays count.",
                hlo_custom_target(q->arena, call.site->node->instruction), named(q, call)));
}

void assessment_add_pitfalls(struct arena *arena, struct assessment *assessment)
{
    struct inquiry q = {arena, assessment, &assessment->replay.hardware};
    int devices = hardware_devices(q.hardware);
    double working = assessment->step.flops > 0 ? assessment->flops / assessment->step.flops : 0;
    if (working > 0 && round(working) < devices)
        add(&q, "idle-devices", "The step uses %.0f of the %d devices.", working, devices);
    check_replication(&q);
    check_collectives(&q);
    check_host(&q);
    check_shapes(&q);
    note_gaps(&q);
}
