/* What would let a job fit. Other slices are scaled from this rehearsal, and not rehearsed. */
#include "rehearse/assessment.h"

#include <math.h>

static const double ROOMY = 0.9;        /* of the HBM, so that a likely figure is enough */
static const double WORTH_SAYING = 0.1; /* of the peak */

static double scaled_peak(const struct memory_use *use, double growth, bool splits_batch)
{
    const double *parts = use->parts;
    double state = parts[PART_RESIDENT] + parts[PART_RESULTS] + parts[PART_GRADIENTS];
    return state * (1 - use->sharded_share + use->sharded_share / growth) + parts[PART_GATHERED] +
           parts[PART_ACTIVATIONS] / (splits_batch ? growth : 1);
}

static bool add_smallest(struct arena *arena, struct assessment *a,
                         const struct generation *generation, bool may_split_batch)
{
    const struct shape *asked = &a->replay.hardware.shape;
    double limit = (double)generation_usable_hbm(generation);
    int least = generation == asked->generation ? shape_chips(asked) + 1 : 1;
    for (int chips = least; chips <= generation->max_chips; chips++) {
        struct shape shape;
        if (!shape_for_chips(generation, chips, &shape))
            continue;
        double growth = (double)shape_devices(&shape) / shape_devices(asked);
        /* Fewer devices are offered only if they can take the whole batch. */
        bool splits_batch =
            a->memory.fullest->program->devices > 1 && (may_split_batch || growth < 1);
        double peak = scaled_peak(&a->memory, growth, splits_batch);
        if (peak > ROOMY * limit)
            continue;
        a->slices = arena_grow(arena, a->slices, a->slice_count, sizeof *a->slices);
        a->slices[a->slice_count++] =
            (struct slice_advice){shape_type(&shape), peak, limit, splits_batch};
        return true;
    }
    return false;
}

static void add_slices(struct arena *arena, struct assessment *a)
{
    const struct generation *asked = a->replay.hardware.shape.generation;
    if (!add_smallest(arena, a, asked, false))
        add_smallest(arena, a, asked, true);
    for (const struct generation *g = GENERATIONS; g < GENERATIONS + GENERATION_COUNT; g++) {
        if (g->usable_hbm_mib > asked->usable_hbm_mib)
            add_smallest(arena, a, g, false);
    }
}

static void add_activation_remedies(struct arena *arena, struct assessment *a, double excess)
{
    double activations = a->memory.parts[PART_ACTIVATIONS];
    if (activations > excess)
        strings_push(arena, &a->remedies,
                     arena_printf(arena,
                                  "Cut each device's batch to %.0f%% of what it is, and accumulate "
                                  "gradients to make up for it.",
                                  fmax(1, floor(100 * (1 - excess / activations)))));
    strings_push(
        arena, &a->remedies,
        arena_printf(arena,
                     "Keep fewer of the %s of activations: checkpoint each layer "
                     "(jax.checkpoint, --gradient-checkpointing), use an attention kernel, "
                     "or compute the loss in pieces.",
                     assessed_size(activations).text));
}

static void add_remedies(struct arena *arena, struct assessment *a)
{
    const struct memory_use *use = &a->memory;
    double worth = WORTH_SAYING * use->peak[LIKELY];
    double replicated = use->parts[PART_RESIDENT] * (1 - use->sharded_share);
    int devices = hardware_devices(&a->replay.hardware);
    if (use->fullest->step_launches == 0)
        strings_push(arena, &a->remedies,
                     arena_printf(arena,
                                  "The peak is in %s, outside the step. If it makes the weights, "
                                  "make them sharded from the start (jax.jit's out_shardings).",
                                  use->fullest->program->module.name));
    if (replicated > worth && devices > 1)
        strings_push(arena, &a->remedies,
                     arena_printf(arena,
                                  "Shard the %s that each device holds whole (--shard fsdp, or a "
                                  "NamedSharding), which leaves %s.",
                                  assessed_size(replicated).text,
                                  assessed_size(replicated / devices).text));
    double saved = fmin(use->fullest->program->result_bytes, use->parts[PART_RESULTS]);
    if (saved > worth && use->fullest->step_launches > 0 && a->replay.resident_bytes > saved / 2)
        strings_push(arena, &a->remedies,
                     arena_printf(arena,
                                  "Donate the step's state (jax.jit's donate_argnums), which saves "
                                  "up to %s.",
                                  assessed_size(saved).text));
    if (use->parts[PART_ACTIVATIONS] > worth)
        add_activation_remedies(arena, a, use->peak[LIKELY] - ROOMY * use->limit);
    if (use->parts[PART_RESIDENT] > use->limit / 2)
        strings_push(arena, &a->remedies,
                     "Keep less between steps: bfloat16 weights, an optimizer with less state such "
                     "as Adafactor, or LoRA.");
}

void assessment_add_advice(struct arena *arena, struct assessment *assessment)
{
    const struct memory_use *use = &assessment->memory;
    if (use->verdict == MEMORY_FITS || use->peak[LIKELY] < use->limit)
        return;
    add_slices(arena, assessment);
    add_remedies(arena, assessment);
}
