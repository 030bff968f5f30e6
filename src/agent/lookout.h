/* Answers the launcher's watchdog about the tasks of this host. It looks only when asked. */
#pragma once

#include "explain/stack.h"
#include "io/channel.h"
#include "io/proc.h"

#include <sys/types.h>

struct lookout;

/* `pid_of` gives a task's process, or 0 once it has gone. */
struct lookout *lookout_open(struct channel *channel, size_t count,
                             pid_t (*pid_of)(const void *context, size_t task),
                             const void *context);

void lookout_send_pulse(struct lookout *lookout);

/* The answer follows from the event loop. */
void lookout_send_stacks(struct lookout *lookout);

/* Accepts NULL. */
void lookout_close(struct lookout *lookout);

/* activity.c */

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

/* stacks.c */

struct stack_request;

/* Signals those of `task` and its descendants that have prepared for it. */
struct stack_request *stacks_request(struct arena *arena, pid_t task);

/* There is at least one, perhaps without frames, unless `request` is NULL. */
struct stacks stacks_collect(struct arena *arena, const struct stack_request *request);
