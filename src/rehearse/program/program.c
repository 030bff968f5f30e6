#include "rehearse/program/program.h"

#include "rehearse/program/fusion.h"
#include "rehearse/program/schedule.h"

#include <math.h>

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
    if (node->kind == NODE_COLLECTIVE && node->is_weight)
        program->prefetched_bytes = fmax(program->prefetched_bytes, node->bytes);
    if (node->on_host && node->kind == NODE_TRANSFER && !node->is_weight)
        program->offloaded_bytes += site->runs * node->array->bytes;
}

struct program *program_analyse(struct arena *arena, const struct hardware *hardware,
                                struct proto bytes, struct error *err)
{
    struct program *program = arena_array(arena, 1, sizeof *program);
    struct block *entry;
    if (hlo_read(arena, bytes, &program->module, err) < 0 ||
        !(entry = graph_build(arena, &program->module, err)))
        return NULL;
    fusion_apply(arena, entry);
    schedule_choose(arena, entry);
    program->entry = entry;
    /* A compiler does not recompute where that would take more. */
    double least = INFINITY;
    for (int how = RECOMPUTE_NOTHING; how < RECOMPUTATION_COUNT; how++)
        program->extra_bytes[how] = least = fmin(least, lifetimes_peak(entry, how, NULL, NULL));
    program->timing = timing_of(hardware, &program->module, entry);
    if (!isfinite(timing_total(&program->timing, HIGH) + program->timing.flops)) {
        error_set(err, "its loops never end");
        return NULL;
    }
    add_sites(arena, program, entry, 1);
    for (size_t i = 0; i < program->site_count; i++)
        tally(program, hardware, &program->sites[i]);
    program->devices = fmin(program->devices, hardware_devices(hardware));
    return program;
}
