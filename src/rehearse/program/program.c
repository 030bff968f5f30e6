#include "rehearse/program/program.h"

#include "rehearse/program/fusion.h"
#include "rehearse/program/schedule.h"

#include <math.h>

/* The compiler fuses and narrows arrays in ways that are not modelled. But it also stores some that
 * are taken to be fused, and in published reports gaps take up to two fifths of the temporaries. */
static const struct memory_model BEST_CASE = {RECOMPUTE_PRODUCTS, 0.9, 0.9, 0.5};
static const struct memory_model WORST_CASE = {RECOMPUTE_NOTHING, 1, 1.25, 1.6};

static double peak_with(const struct program *program, struct memory_model model)
{
    return lifetimes_peak(program->entry, model, NULL, NULL);
}

/* No fusion spares the result of a product, a kernel or a gather. */
static double largest_temporary(const struct program *program)
{
    double largest = 0;
    for (size_t i = 0; i < program->site_count; i++) {
        const struct node *node = program->sites[i].node;
        bool is_whole =
            node->kind == NODE_PRODUCT || node->kind == NODE_KERNEL || node->op == HLO_ALL_GATHER;
        largest = fmax(largest, is_whole && !node->is_result ? node->bytes : 0);
    }
    return largest;
}

/* Recomputation that would take more is not done. A gather may run early, beside another. */
static void measure_memory(struct program *p)
{
    p->plain_bytes = peak_with(p, AS_COUNTED(RECOMPUTE_NOTHING));
    p->thrifty_bytes = fmin(p->plain_bytes, peak_with(p, AS_COUNTED(RECOMPUTE_CHEAP)));
    p->least_bytes = fmin(p->thrifty_bytes, fmax(peak_with(p, BEST_CASE), largest_temporary(p)));
    struct memory_model worst = WORST_CASE;
    p->most_plain_bytes = peak_with(p, worst) + p->gathered_bytes;
    worst.recomputation = RECOMPUTE_CHEAP;
    p->most_thrifty_bytes = fmax(p->thrifty_bytes, peak_with(p, worst) + p->gathered_bytes);
}

static void add_sites(struct arena *arena, struct program *program, const struct block *block,
                      double runs)
{
    for (const struct node *node = block->nodes; node < block->nodes + block->count; node++) {
        program->sites =
            arena_grow(arena, program->sites, program->site_count, sizeof(struct site));
        program->sites[program->site_count++] = (struct site){block, node, runs};
        if (node->body)
            add_sites(arena, program, node->body, runs * node->body->trips);
    }
}

static void tally(struct program *program, const struct hardware *hardware, const struct site *site)
{
    const struct node *node = site->node;
    program->devices = fmax(program->devices, node->sharding.devices);
    if (node->kind == NODE_COLLECTIVE) {
        double devices = hlo_group(node->instruction).devices;
        program->devices =
            fmax(program->devices, devices > 0 ? devices : hardware_devices(hardware));
    }
    if (site->block == program->entry && node->kind == NODE_INPUT)
        program->result_bytes -= node->is_kept || node->is_result ? 0 : node->bytes;
    else if (site->block == program->entry && node->is_result)
        program->result_bytes += node->bytes;
    if (node->kind == NODE_COLLECTIVE && node->is_weight)
        program->gathered_bytes = fmax(program->gathered_bytes, node->bytes);
    if (node->on_host && node->kind == NODE_TRANSFER && !node->is_weight)
        program->offloaded_bytes += site->runs * node->array->bytes;
}

struct program *program_analyse(struct arena *arena, const struct hardware *hardware,
                                struct proto bytes, struct error *err)
{
    struct program *program = arena_array(arena, 1, sizeof *program);
    if (hlo_read(arena, bytes, &program->module, err) < 0)
        return NULL;
    struct block *entry = graph_build(arena, &program->module, err);
    if (!entry)
        return NULL;
    fusion_apply(arena, entry);
    schedule_choose(arena, entry);
    program->entry = entry;
    program->timing = timing_of(hardware, &program->module, entry);
    if (!isfinite(timing_total(&program->timing, HIGH) + program->timing.flops)) {
        error_set(err, "its loops never end");
        return NULL;
    }
    add_sites(arena, program, entry, 1);
    for (size_t i = 0; i < program->site_count; i++)
        tally(program, hardware, &program->sites[i]);
    measure_memory(program);
    program->result_bytes = fmax(0, program->result_bytes);
    program->devices = fmin(program->devices, hardware_devices(hardware));
    return program;
}
