/* The processes of one job on this host, and everything that they start.
 *
 *     running -> [stopping] -> all tasks have exited -> their descendants have -> done
 *
 * Descendants that outlive the tasks get SIGTERM, and SIGKILL after the grace period. */
#pragma once

#include "agent/tracing.h"
#include "base/arena.h"
#include "io/channel.h"

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* Reads an AGENT_START frame; NULL if it is malformed. `on_done` fires from the event loop, after
 * the tasks have freed themselves. */
struct tasks *tasks_start(struct frame *frame, struct channel *channel, struct tracing *tracing,
                          loop_callback *on_done, void *context);

void tasks_add_credit(struct tasks *tasks, uint32_t bytes);
void tasks_tell(const struct tasks *tasks, const char *line);
void tasks_signal(const struct tasks *tasks, int signal);
struct lookout *tasks_lookout(struct tasks *tasks);

/* A later call signals nobody again, but may bring the SIGKILL forward. */
void tasks_stop(struct tasks *tasks, int signal, uint32_t grace_ms, uint32_t spared);

/* Stops them with the job's own grace period, when nobody is listening any more. If they are
 * already stopping, they keep the time that they were given. */
void tasks_abandon(struct tasks *tasks);

/* children.c */

void children_adopt_orphans(void);

bool children_exist(void);

/* Returns how many of them `visit` returned true for. */
size_t children_visit(bool (*visit)(void *context, pid_t child), void *context);

/* Returns how many could be signalled; one that runs as another user cannot. */
size_t children_kill(void);

/* oom.c */

/* Kills so far, or -1 where they cannot be read. */
struct oom_counts {
    long group; /* in this process's memory cgroup, which its children share */
    long machine;
};

/* `root` is what stands for "/": empty on a real host. */
struct oom_counts oom_count(const char *root);

/* What shows that process `pid` or a relative was killed since `before`; NULL if nothing does. */
const char *oom_evidence(struct arena *arena, const char *root, struct oom_counts before,
                         pid_t pid);
