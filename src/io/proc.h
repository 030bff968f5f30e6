/* What /proc says about other processes. One that has gone reads as zeroes. */
#pragma once

#include "base/numbers.h"

#include <stdint.h>
#include <sys/types.h>

struct proc_status {
    char state; /* as ps shows it */
    pid_t parent;
};

struct proc_status proc_status(pid_t pid);

bool proc_is_stopped(pid_t pid);

/* What a process has used since it started. */
struct proc_usage {
    uint64_t cpu_ns;
    uint64_t main_thread_ns;
    uint64_t io_bytes;
    uint64_t child_faults; /* page faults of ended children: it grows with each, however brief */
};

struct proc_usage proc_usage(pid_t pid);

struct numbers proc_list(struct arena *arena);

/* `root` and then its descendants; empty if the kernel does not list children. */
struct numbers proc_tree(struct arena *arena, pid_t root);

/* A path by which a file that the process has open can be opened too, or NULL. */
const char *proc_find_open_file(struct arena *arena, pid_t pid, const char *part_of_name);
