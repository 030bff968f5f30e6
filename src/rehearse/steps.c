#include "rehearse/steps.h"

#include "base/hash.h"

#include <math.h>
#include <stdlib.h>

enum {
    MAX_PERIOD = 8192,    /* beats */
    LARGEST_KEY = 32,     /* bytes; no larger are counters and random keys, which any loop has */
    UNEVEN_STEPS = 16,    /* steps differ in size by at most one part in this */
    LEAST_TRAINED = 4096, /* adapters are at least this part of a model, and metrics are less */
};

enum look { LIKE_SET_UP, LIKE_EVALUATION, LIKE_A_PASS, LIKE_A_STEP };

/* The rounds after which a loop is taken for the job itself, with nothing more to follow. */
static const size_t PATIENCE[] = {
    [LIKE_SET_UP] = 10000,
    [LIKE_EVALUATION] = 512,
    [LIKE_A_PASS] = 128,
    [LIKE_A_STEP] = 4,
};

struct beat {
    size_t launch;
    uint64_t kind;
    double traffic;     /* the bytes that it takes and gives */
    double traffic_sum; /* of all beats before it */
};

/* Beats that equal those of one period before, with that first period. It has two or more. */
struct loop {
    size_t start;
    size_t end;
    size_t period;
    enum look look;
};

static double argument_bytes(const struct program_launch *launch)
{
    double bytes = 0;
    for (size_t i = 0; i < launch->argument_count; i++)
        bytes += (double)launch->arguments[i].bytes;
    return bytes;
}

void steps_add(struct steps *steps, struct program_launch launch)
{
    struct arena *arena = &steps->arena;
    struct argument *copy = arena_array(arena, launch.argument_count, sizeof *copy);
    for (size_t i = 0; i < launch.argument_count; i++)
        copy[i] = launch.arguments[i];
    launch.arguments = copy;
    steps->launches = arena_grow(arena, steps->launches, steps->launch_count, sizeof launch);
    steps->launches[steps->launch_count++] = launch;

    /* What a log line computes comes and goes, and would only break the rhythm. */
    double taken = argument_bytes(&launch);
    double given = (double)launch.result_bytes;
    if (given * 1024 < (double)launch.held && taken * 4 < (double)launch.held)
        return;
    struct beat beat = {steps->launch_count - 1, launch.kind, taken + given, 0};
    if (steps->beat_count > 0) {
        const struct beat *last = &steps->beats[steps->beat_count - 1];
        beat.traffic_sum = last->traffic_sum + last->traffic;
    }
    steps->beats = arena_grow(arena, steps->beats, steps->beat_count, sizeof beat);
    steps->beats[steps->beat_count++] = beat;
}

static double traffic(const struct steps *steps, struct loop loop)
{
    if (loop.period == 0)
        return 0;
    const struct beat *last = &steps->beats[loop.end - 1];
    return last->traffic_sum + last->traffic - steps->beats[loop.start].traffic_sum;
}

/* A loop's last whole round, in launches. */
struct round {
    size_t previous; /* where the round before began */
    size_t first;
    size_t last;
};

/* Whether the round before has computed it, for the launch `at`. */
static bool is_carried(struct round round, size_t at, struct argument argument)
{
    return argument.is_computed && argument.bytes > LARGEST_KEY &&
           argument.age > at - round.first && argument.age <= at - round.previous;
}

/* Whether what is carried is a sum of gradients: beside its data, the round then reads old arrays
 * of the same shapes, which are weights that wait for their update. */
static bool accumulates(const struct steps *steps, struct round round)
{
    SCOPED_ARENA arena = {0};
    uint64_t *shapes = NULL;
    size_t carried = 0;
    size_t all = 0;
    for (size_t at = round.first; at <= round.last; at++) {
        const struct program_launch *launch = &steps->launches[at];
        all += launch->argument_count;
        for (size_t i = 0; i < launch->argument_count; i++) {
            if (!is_carried(round, at, launch->arguments[i]))
                continue;
            shapes = arena_grow(&arena, shapes, carried, sizeof *shapes);
            shapes[carried++] = launch->arguments[i].sizes;
        }
    }
    if (!shapes)
        return false;
    qsort(shapes, carried, sizeof *shapes, hash_compare);
    size_t waiting = 0;
    for (size_t at = round.first; at <= round.last; at++) {
        for (size_t i = 0; i < steps->launches[at].argument_count; i++) {
            struct argument argument = steps->launches[at].arguments[i];
            waiting += argument.age > at - round.previous &&
                       bsearch(&argument.sizes, shapes, carried, sizeof *shapes, hash_compare);
        }
    }
    return 2 * waiting >= carried && all > 2 * carried;
}

/* A step leaves as much as it found, touches much of that, and hands new weights to the next. */
static enum look judge(const struct steps *steps, struct loop loop)
{
    size_t start = loop.start + ((loop.end - loop.start) / loop.period - 1) * loop.period;
    struct round round = {steps->beats[start - loop.period].launch, steps->beats[start].launch,
                          steps->beats[start + loop.period - 1].launch};
    double taken = 0;
    double given = 0;
    double carried = 0;
    for (size_t at = round.first; at <= round.last; at++) {
        const struct program_launch *launch = &steps->launches[at];
        taken += argument_bytes(launch);
        given += (double)launch->result_bytes;
        for (size_t i = 0; i < launch->argument_count; i++) {
            if (is_carried(round, at, launch->arguments[i]))
                carried += (double)launch->arguments[i].bytes;
        }
    }
    double held = (double)steps->launches[round.first].held;
    double growth = held - (double)steps->launches[round.previous].held;
    if (growth * 32 > taken || taken * 16 < held || taken * 4 < given)
        return LIKE_SET_UP;
    if (taken * 3 < held)
        return LIKE_A_PASS;
    if (carried * LEAST_TRAINED <= taken)
        return LIKE_EVALUATION;
    return accumulates(steps, round) ? LIKE_A_PASS : LIKE_A_STEP;
}

/* Loops come with the shorter periods first. A longer one around a step is an evaluation or a log
 * line every few steps; around a pass, it is the step. */
static void consider(const struct steps *steps, struct loop loop, struct loop *best)
{
    bool overlaps = loop.start < best->end && best->start < loop.end;
    bool is_busier = traffic(steps, loop) > traffic(steps, *best);
    if (best->look == LIKE_A_STEP && (overlaps || !is_busier))
        return;
    if (overlaps && !is_busier && loop.period % best->period == 0)
        return;
    loop.look = judge(steps, loop);
    if (best->period == 0 || loop.look > best->look || (loop.look == best->look && is_busier))
        *best = loop;
}

/* Its period is 0 if there is none. */
static struct loop find_loop(const struct steps *steps, bool must_be_running)
{
    const struct beat *beats = steps->beats;
    struct loop best = {0};
    for (size_t period = 1; period <= MAX_PERIOD && 2 * period <= steps->beat_count; period++) {
        for (size_t end = steps->beat_count; end >= 2 * period;) {
            size_t at = end;
            while (at > period && beats[at - 1].kind == beats[at - 1 - period].kind)
                at--;
            if (end - at >= period)
                consider(steps, (struct loop){at - period, end, period, LIKE_SET_UP}, &best);
            end = must_be_running ? 0 : at - 1;
        }
    }
    return best;
}

static size_t count_kind(const struct steps *steps, size_t start, size_t end, uint64_t kind)
{
    size_t count = 0;
    for (size_t i = start; i < end; i++)
        count += steps->beats[i].kind == kind;
    return count;
}

static uint64_t busiest_kind(const struct steps *steps, struct loop loop)
{
    const struct beat *busiest = &steps->beats[loop.start];
    for (size_t i = loop.start; i < loop.start + loop.period; i++) {
        if (steps->beats[i].traffic > busiest->traffic)
            busiest = &steps->beats[i];
    }
    return busiest->kind;
}

/* The rounds that end by the beat `end`, with those that interruptions part from the loop. */
static size_t count_rounds(const struct steps *steps, struct loop loop, size_t end)
{
    uint64_t kind = busiest_kind(steps, loop);
    size_t each = count_kind(steps, loop.start, loop.start + loop.period, kind);
    size_t apart = count_kind(steps, 0, loop.start, kind) + count_kind(steps, loop.end, end, kind);
    return (each ? apart / each : 0) +
           ((end < loop.end ? end : loop.end) - loop.start) / loop.period;
}

/* The beat that is `count` of that kind before `end`. There must be so many. */
static size_t go_back(const struct steps *steps, size_t end, uint64_t kind, size_t count)
{
    while (count > 0)
        count -= steps->beats[--end].kind == kind;
    return end;
}

/* Whether a part of a round reads what is renewed in each round but not in each part, as passes
 * that are accumulated read the weights. */
static bool awaits_update(const struct steps *steps, struct loop loop, struct round part)
{
    size_t length = steps->beats[loop.start + loop.period].launch - steps->beats[loop.start].launch;
    for (size_t at = part.first; at <= part.last; at++) {
        for (size_t i = 0; i < steps->launches[at].argument_count; i++) {
            struct argument argument = steps->launches[at].arguments[i];
            if (argument.is_computed && argument.bytes > LARGEST_KEY &&
                argument.age > at - part.previous && argument.age <= length + length / UNEVEN_STEPS)
                return true;
        }
    }
    return false;
}

/* Cuts a round into `parts` at the beats of one kind, of which each gets `each`. Returns one of
 * them as a loop if all are steps of about the same size, and otherwise a period of 0. */
static struct loop cut_round(const struct steps *steps, struct loop loop, uint64_t kind,
                             size_t each, size_t parts)
{
    const struct beat *beats = steps->beats;
    double round = beats[loop.start + loop.period].traffic_sum - beats[loop.start].traffic_sum;
    double share = round / (double)parts;
    struct loop part = {0};
    size_t end = go_back(steps, loop.end, kind, 1);
    for (size_t i = 0; i < parts; i++) {
        size_t start = go_back(steps, end, kind, each);
        double size = beats[end].traffic_sum - beats[start].traffic_sum;
        if (start < end - start || fabs(size - share) * UNEVEN_STEPS > share)
            return (struct loop){0};
        part = (struct loop){start - (end - start), end, end - start, LIKE_A_STEP};
        struct round launches = {beats[go_back(steps, start, kind, each)].launch,
                                 beats[start].launch, beats[end].launch - 1};
        if (judge(steps, part) != LIKE_A_STEP || awaits_update(steps, loop, launches))
            return (struct loop){0};
        end = start;
    }
    return part;
}

/* An eager backend frees its arrays at uneven times, so a small program is a beat in some steps and
 * not in others. What repeats exactly may then be several steps. */
static struct loop single_out_step(const struct steps *steps, struct loop loop)
{
    uint64_t kind = busiest_kind(steps, loop);
    size_t count = count_kind(steps, loop.start, loop.start + loop.period, kind);
    for (size_t parts = count; parts > 1 && loop.look == LIKE_A_STEP; parts--) {
        struct loop part =
            count % parts ? (struct loop){0} : cut_round(steps, loop, kind, count / parts, parts);
        if (part.period > 0)
            return part;
    }
    return loop;
}

bool steps_suffice(struct steps *steps, size_t wanted)
{
    size_t count = steps->beat_count;
    if (count == 0 || count < steps->next_look)
        return false;
    /* Each look takes as long as there are beats, so a script of very many gets fewer. */
    steps->next_look = count + 1 + (count < MAX_PERIOD ? 0 : count / 256);
    struct loop loop = find_loop(steps, true);
    size_t rounds = loop.period ? (count - 1 - loop.start) / loop.period : 0;
    if (rounds < 2)
        return false;
    if (wanted && (loop.look == LIKE_A_STEP || loop.look == LIKE_EVALUATION))
        return count_rounds(steps, loop, count - 1) >= wanted;
    return rounds >= wanted && rounds >= PATIENCE[loop.look];
}

static size_t line_of(const struct steps *steps, size_t beat, size_t line_count)
{
    return beat < steps->beat_count ? steps->launches[steps->beats[beat].launch].line : line_count;
}

struct step steps_find(const struct steps *steps, size_t line_count)
{
    struct loop loop = find_loop(steps, false);
    if (loop.period == 0)
        return (struct step){0};
    loop = single_out_step(steps, loop);
    /* A loop that does less than some one program is only that program's set-up. */
    for (size_t i = 0; i < steps->beat_count && loop.look != LIKE_A_STEP; i++) {
        if (steps->beats[i].traffic > traffic(steps, loop))
            return (struct step){0};
    }
    /* The first round compiles, and others may log. The plainest is the usual one. */
    struct step step = {.count = count_rounds(steps, loop, steps->beat_count),
                        .updates = loop.look == LIKE_A_STEP};
    for (size_t at = loop.start + loop.period; at + loop.period <= loop.end; at += loop.period) {
        size_t start = line_of(steps, at, line_count);
        size_t end = line_of(steps, at + loop.period, line_count);
        bool is_followed = at + loop.period < loop.end;
        if (step.end == 0 || (is_followed && end - start <= step.end - step.start)) {
            step.start = start;
            step.end = end;
        }
    }
    return step;
}
