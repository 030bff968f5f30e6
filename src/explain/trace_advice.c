#include "explain/trace_advice.h"

#include "base/text.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

enum {
    MIN_STEPS = 10,      /* fewer are all warm-up */
    USUAL_COMPILES = 6,  /* the first steps, a short last batch, a step that also logs */
    MANY_COMPILES = 20,  /* worth a word even if they have stopped */
    WAITED_PERCENT = 45, /* not 50: a read may split each step into two programs of one family */
    EVERY_PERCENT = 90,
    FULL_PERCENT = 90,
    MANY_LAUNCHES = 100, /* in a step; a compiled one has a few */
    RANKS_WIDTH = 60,
};

void traced_ranks_push(struct arena *arena, struct traced_ranks *ranks, struct traced_rank rank)
{
    ranks->at = arena_grow(arena, ranks->at, ranks->count, sizeof *ranks->at);
    ranks->at[ranks->count++] = rank;
}

void traced_ranks_add(struct arena *arena, struct traced_ranks *ranks,
                      const struct trace_counts *counts, int own_rank)
{
    for (uint64_t i = 0; i < counts->devices && i < TRACE_MAX_DEVICES; i++) {
        const struct trace_loop *loop = &counts->loops[i];
        if (i > 0 && (!counts->names_devices || loop->steps == 0))
            continue;
        uint64_t rank = counts->names_devices ? loop->ordinal : counts->process_index;
        traced_ranks_push(
            arena, ranks,
            (struct traced_rank){own_rank >= 0 ? own_rank : (int)(rank % INT_MAX), counts, loop});
    }
}

const char *traced_ranks_format(struct arena *arena, struct traced_ranks ranks, size_t width)
{
    struct numbers numbers = {0};
    for (size_t i = 0; i < ranks.count; i++) {
        if (numbers_find(numbers, ranks.at[i].rank) < 0)
            numbers_push(arena, &numbers, ranks.at[i].rank);
    }
    const char *text = numbers_format(arena, numbers);
    const char *comma = strlen(text) > width ? memrchr(text, ',', width) : NULL;
    return comma ? arena_printf(arena, "%.*s,... (%zu)", (int)(comma - text), text, numbers.count)
                 : text;
}

static bool is_at_least(uint64_t part, uint64_t whole, int percent)
{
    return 100 * (double)part >= percent * (double)whole;
}

static bool is_still_compiling(const struct trace_loop *loop)
{
    return loop->last_compiled_step > loop->steps / 2;
}

unsigned trace_symptoms(const struct traced_rank *rank)
{
    const struct trace_loop *loop = rank->loop;
    const struct trace_counts *counts = rank->counts;
    unsigned symptoms = 0;
    if (loop->steps >= MIN_STEPS &&
        loop->compiled_steps > (is_still_compiling(loop) ? USUAL_COMPILES : MANY_COMPILES))
        symptoms |= SYMPTOM_RECOMPILES;
    if (loop->steps >= MIN_STEPS &&
        is_at_least(loop->waited_steps, loop->steps - 1, WAITED_PERCENT))
        symptoms |= SYMPTOM_WAITS;
    if (counts->hbm_limit && is_at_least(counts->hbm_peak, counts->hbm_limit, FULL_PERCENT))
        symptoms |= SYMPTOM_FULL_HBM;
    if (loop->steps >= MIN_STEPS && loop->launches_per_step >= MANY_LAUNCHES)
        symptoms |= SYMPTOM_SMALL_PROGRAMS;
    return symptoms;
}

static const char *advise_on_compiles(struct arena *arena, const struct traced_rank *rank)
{
    return arena_printf(arena,
                        "still compiling at step %" PRIu64 ": shapes change? %" PRIu64
                        " of %" PRIu64 " steps needed a new program, and compiling took %.1f s.\n"
                        "    Pad batches to one shape or a few, and pass numbers that change from "
                        "step to step as tensors.",
                        rank->loop->last_compiled_step, rank->loop->compiled_steps,
                        rank->loop->steps, (double)rank->counts->compile_ns / 1e9);
}

static const char *advise_on_waits(struct arena *arena, const struct traced_rank *rank)
{
    const struct trace_loop *loop = rank->loop;
    bool is_every = is_at_least(loop->waited_steps, loop->steps - 1, EVERY_PERCENT);
    return arena_printf(arena,
                        "%s for the device: a `.item()` in the loop? %" PRIu64 " of %" PRIu64
                        " steps followed a read.\n"
                        "    Printing a tensor, float() and `if` read it too. Add up the loss on "
                        "the device, and read it every 100 steps.",
                        is_every ? "every step waits" : "many steps wait", loop->waited_steps,
                        loop->steps);
}

static const char *advise_on_hbm(struct arena *arena, const struct traced_rank *rank)
{
    return arena_printf(arena,
                        "HBM is nearly full: %s of %s at the peak.\n"
                        "    A larger batch or a longer sequence may not fit.",
                        text_from_bytes((int64_t)rank->counts->hbm_peak).text,
                        text_from_bytes((int64_t)rank->counts->hbm_limit).text);
}

static const char *advise_on_launches(struct arena *arena, const struct traced_rank *rank)
{
    return arena_printf(arena,
                        "a step runs %" PRIu64 " programs: eager mode? Each launch costs the host "
                        "time, and XLA cannot fuse across them.\n"
                        "    Pass the model through torch.compile, or try --env "
                        "TORCH_TPU_DEFER_AND_FUSE=1.",
                        rank->loop->launches_per_step);
}

struct strings trace_advise(struct arena *arena, struct traced_ranks ranks)
{
    static const struct {
        enum trace_symptom symptom;
        const char *(*advise)(struct arena *arena, const struct traced_rank *rank);
    } ADVICE[] = {{SYMPTOM_RECOMPILES, advise_on_compiles},
                  {SYMPTOM_WAITS, advise_on_waits},
                  {SYMPTOM_SMALL_PROGRAMS, advise_on_launches},
                  {SYMPTOM_FULL_HBM, advise_on_hbm}};

    struct strings advice = {0};
    for (size_t kind = 0; kind < COUNT_OF(ADVICE); kind++) {
        struct traced_ranks affected = {0};
        for (size_t i = 0; i < ranks.count; i++) {
            if (trace_symptoms(&ranks.at[i]) & ADVICE[kind].symptom)
                traced_ranks_push(arena, &affected, ranks.at[i]);
        }
        if (affected.count == 0)
            continue;
        const char *names = traced_ranks_format(arena, affected, RANKS_WIDTH);
        strings_push(arena, &advice,
                     arena_printf(arena, "rank%s %s: %s", strpbrk(names, ",-") ? "s" : "", names,
                                  ADVICE[kind].advise(arena, affected.at)));
    }
    return advice;
}
