#include "wire/trace_memory.h"

/* Initialising parameters of many shapes looks like a loop that compiles at every step. It differs
 * in being over before a program begins that takes far more arguments: all of those parameters. */
static bool is_set_up(const struct trace_family *family, const struct trace_family *all)
{
    if (2 * family->loop.compiled_steps < family->loop.steps)
        return false;
    for (int i = 0; i < TRACE_MAX_FAMILIES && all[i].loop.steps; i++) {
        if (all[i].first_launch > family->last_launch && all[i].arguments > 2 * family->arguments)
            return true;
    }
    return false;
}

static bool outranks(const struct trace_family *a, const struct trace_family *b)
{
    bool a_repeats = a->loop.steps >= TRACE_MIN_LOOP_STEPS;
    if (a_repeats != (b->loop.steps >= TRACE_MIN_LOOP_STEPS))
        return a_repeats;
    if (!a_repeats)
        return a->loop.steps > b->loop.steps;
    return a->size * (a->arguments + 1) > b->size * (b->arguments + 1);
}

static struct trace_loop find_loop(const struct trace_family *all)
{
    static const struct trace_family NONE;
    const struct trace_family *best = &NONE;
    for (int i = 0; i < TRACE_MAX_FAMILIES && all[i].loop.steps; i++) {
        if (outranks(&all[i], best) && !is_set_up(&all[i], all))
            best = &all[i];
    }
    return best->loop;
}

/* A step is told when it has been queued, and its programs may be launched much later. */
static struct trace_loop told_loop(const struct trace_family *told, uint64_t launches)
{
    struct trace_loop loop = told->loop;
    if (loop.steps > 1 && launches > told->first_launch)
        loop.launches_per_step = (launches - told->first_launch) / (loop.steps - 1);
    return loop;
}

static uint64_t elapsed(uint64_t since_ns, uint64_t now_ns)
{
    return since_ns && since_ns < now_ns ? now_ns - since_ns : 0;
}

struct trace_counts trace_slot_read(const struct trace_slot *slot, uint64_t now_ns)
{
    struct trace_counts counts = slot->counts;
    if (counts.finished > counts.launches) /* copied a moment later */
        counts.finished = counts.launches;
    counts.compile_ns += elapsed(slot->since_ns[TRACE_COMPILE], now_ns);
    counts.wait_ns += elapsed(slot->since_ns[TRACE_WAIT], now_ns);
    for (uint64_t i = 0; i < TRACE_MAX_DEVICES && i < counts.devices; i++) {
        counts.loops[i] = i == 0 && slot->told.loop.steps ? told_loop(&slot->told, counts.launches)
                                                          : find_loop(slot->families[i]);
        counts.loops[i].ordinal = slot->counts.loops[i].ordinal;
    }
    return counts;
}
