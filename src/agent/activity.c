/* Tells whether a process and its descendants are doing anything, from what they use. */
#include "agent/lookout.h"

#include "io/loop.h"

/* In one second. A blocked process stays well below each, though it polls and sends heartbeats. */
enum { BUSY_CPU_NS = 50000000, BUSY_MAIN_THREAD_NS = 2000000, BUSY_IO_BYTES = 16 << 10 };

static bool exceeds(uint64_t before, uint64_t now, uint64_t per_second, uint64_t ms)
{
    return now < before || (now - before) * 1000 >= per_second * ms;
}

static bool is_busy(struct proc_usage before, struct proc_usage now, uint64_t ms,
                    bool counts_main_thread)
{
    return now.child_faults != before.child_faults ||
           exceeds(before.cpu_ns, now.cpu_ns, BUSY_CPU_NS, ms) ||
           exceeds(before.io_bytes, now.io_bytes, BUSY_IO_BYTES, ms) ||
           (counts_main_thread &&
            exceeds(before.main_thread_ns, now.main_thread_ns, BUSY_MAIN_THREAD_NS, ms));
}

bool activity_has_worked(struct activity *activity, pid_t root, bool counts_main_threads)
{
    struct activity now = {.seen_at_ms = loop_now_ms()};
    now.pids = proc_tree(&now.arena, root);
    now.usage = arena_array(&now.arena, now.pids.count, sizeof *now.usage);
    bool has_worked = now.pids.count == 0 || now.pids.count != activity->pids.count;
    for (size_t i = 0; i < now.pids.count; i++) {
        int before = numbers_find(activity->pids, now.pids.at[i]);
        now.usage[i] = proc_usage(now.pids.at[i]);
        has_worked |=
            before < 0 || is_busy(activity->usage[before], now.usage[i],
                                  now.seen_at_ms - activity->seen_at_ms, counts_main_threads);
    }
    activity_free(activity);
    *activity = now;
    return has_worked;
}

void activity_free(struct activity *activity)
{
    arena_free(&activity->arena);
}
