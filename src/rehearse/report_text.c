#include "base/escape.h"
#include "rehearse/assessment.h"

#include <math.h>

enum { BAR_WIDTH = 30 };

static const char *const PARTS[PART_COUNT] = {"kept between steps", "new results", "gradients",
                                              "gathered weights", "activations"};
static const char *const LIMITS[LIMIT_COUNT] = {"arithmetic", "memory", "the links", "the host"};

static const char *duration(struct arena *arena, double seconds)
{
    if (seconds < 1)
        return arena_printf(arena, "%.3g ms", seconds * 1e3);
    return arena_printf(arena, seconds < 100 ? "%.3g s" : "%.0f s", seconds);
}

/* What lies beyond the whole is cut off, and marked with ">". */
static void put_bar(struct buf *out, const char *label, const char *amount, double share)
{
    buf_printf(out, "  %-19s %9s  [", label, amount);
    for (int i = 0; i < BAR_WIDTH; i++)
        buf_putc(out, i + 0.5 < share * BAR_WIDTH ? '#' : ' ');
    buf_printf(out, "%c %3.0f%%\n", share > 1 ? '>' : ']', 100 * share);
}

static void put_verdict(struct buf *out, const struct memory_use *use)
{
    double excess = use->peak[LIKELY] - use->limit;
    if (use->verdict == MEMORY_FITS && use->peak[HIGH] == use->limit)
        buf_puts(out, "It fits, though the compiler may have to recompute some arrays.\n");
    else if (use->verdict == MEMORY_FITS)
        buf_printf(out, "It fits, with at least %s to spare.\n",
                   assessed_size(use->limit - use->peak[HIGH]).text);
    else if (use->verdict == MEMORY_TOO_LARGE)
        buf_printf(out, "It is too large, likely by %s and at least by %s.\n",
                   assessed_size(excess).text, assessed_size(use->peak[LOW] - use->limit).text);
    else if (excess > 0)
        buf_printf(out, "It depends on the TPU's compiler, and is likely %s over.\n",
                   assessed_size(excess).text);
    else
        buf_puts(out, "It depends on the TPU's compiler, which can likely make room.\n");
}

static void put_memory(struct arena *arena, struct buf *out, const struct memory_use *use)
{
    buf_printf(out, "\nMemory of a device: likely %s of %s, between %s and %s\n",
               assessed_size(use->peak[LIKELY]).text, assessed_size(use->limit).text,
               assessed_size(use->peak[LOW]).text, assessed_size(use->peak[HIGH]).text);
    for (int part = 0; part < PART_COUNT; part++) {
        if (part == PART_RESIDENT || use->parts[part] * 1000 > use->peak[LIKELY])
            put_bar(out, PARTS[part], assessed_size(use->parts[part]).text,
                    use->parts[part] / use->limit);
    }
    put_bar(out, "in all", assessed_size(use->peak[LIKELY]).text, use->peak[LIKELY] / use->limit);
    buf_printf(out, "\nThe largest arrays at that moment, in %s%s:\n",
               escape_controls(arena, use->fullest->program->module.name),
               use->fullest->step_launches > 0 ? "" : ", which is outside the step");
    for (const struct array_group *g = use->largest; g < use->largest + use->largest_count; g++) {
        const char *shape =
            g->count > 1 ? arena_printf(arena, "%.0f x %s", g->count, g->shape) : g->shape;
        buf_printf(out, "  %9s  %-30s %s\n", assessed_size(g->bytes).text, shape, g->origin);
    }
}

static void put_time(struct arena *arena, struct buf *out, const struct assessment *a)
{
    double likely = timing_total(&a->step, LIKELY);
    buf_printf(out, "\nA step: likely %s, between %s and %s. That is %.0f%% of peak, set by %s.\n",
               duration(arena, likely), duration(arena, timing_total(&a->step, LOW)),
               duration(arena, timing_total(&a->step, HIGH)), 100 * a->share_of_peak,
               LIMITS[a->limit]);
    for (int limit = 0; limit < LIMIT_COUNT; limit++) {
        double seconds = a->step.seconds[LIKELY][limit];
        if (seconds * 1000 > likely)
            put_bar(out, LIMITS[limit], duration(arena, seconds), fmin(1, seconds / likely));
    }
    buf_printf(out, "  %.0f program%s, %.4g FLOPs in all, and %s of collectives on a device\n",
               a->replay.launches, text_plural((long)a->replay.launches), a->flops,
               assessed_size(a->step.collective_bytes).text);
}

static void put_advice(struct arena *arena, struct buf *out, const struct assessment *a)
{
    if (a->slice_count)
        buf_puts(out, "\nThe smallest slices that would do, scaled from this one:\n");
    else if (a->memory.verdict == MEMORY_TOO_LARGE)
        buf_puts(out, "\nNo slice would do for the script as it is.\n");
    for (size_t i = 0; i < a->slice_count; i++) {
        const struct slice_advice *slice = &a->slices[i];
        buf_printf(out, "  %-14s about %s of %s, with the same batch %s\n", slice->type.text,
                   assessed_size(slice->peak_bytes).text, assessed_size(slice->limit).text,
                   slice->splits_batch ? "in all" : "on each device");
    }
    if (a->remedies.count)
        buf_puts(out, "\nWhat would help here:\n");
    for (size_t i = 0; i < a->remedies.count; i++)
        buf_printf(out, "  - %s\n", escape_controls(arena, a->remedies.items[i]));
    if (a->pitfall_count)
        buf_puts(out, "\nWhat would go wrong on the slice:\n");
    for (size_t i = 0; i < a->pitfall_count; i++)
        buf_printf(out, "  - %s\n", escape_controls(arena, a->pitfalls[i].message));
}

void assessment_append_text(struct arena *arena, struct buf *out, const struct assessment *a)
{
    const struct hardware *hardware = &a->replay.hardware;
    int devices = hardware_devices(hardware);
    buf_printf(out, "Rehearsed on %s%s (%d device%s). ",
               hardware->slices > 1 ? arena_printf(arena, "%d x ", hardware->slices) : "a ",
               shape_type(&hardware->shape).text, devices, text_plural(devices));
    put_verdict(out, &a->memory);
    put_memory(arena, out, &a->memory);
    put_time(arena, out, a);
    put_advice(arena, out, a);
    buf_putc(out, '\n');
    for (size_t i = 0; i < a->notes.count; i++)
        buf_printf(out, "%s\n", escape_controls(arena, a->notes.items[i]));
    buf_puts(out, "These are estimates: no TPU ran, and the TPU's own compiler was not asked.\n");
}
