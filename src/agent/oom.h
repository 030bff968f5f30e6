/* Whether the kernel has killed a process for memory, which looks like any other SIGKILL. */
#pragma once

#include "base/arena.h"

#include <sys/types.h>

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
