/* Tells whether a process and its descendants are doing anything, from what they use. */
#pragma once

#include "io/proc.h"

/* A zeroed struct has seen nothing yet. */
struct activity {
    struct arena arena;
    struct numbers pids;
    struct proc_usage *usage;
    uint64_t seen_at_ms;
};

/* Since the last call. When in doubt, it has. With `counts_main_threads`, a little work on a main
 * thread is enough: that is all that a script needs to start a long step on a device. */
bool activity_has_worked(struct activity *activity, pid_t root, bool counts_main_threads);

void activity_free(struct activity *activity);
