/* Finds the processes that have this machine's TPU chips open. */
#pragma once

#include "base/arena.h"
#include "base/buf.h"

#include <stdint.h>
#include <sys/types.h>

struct holder {
    const char *device; /* such as "/dev/accel0" */
    int pid;
    const char *user;
    struct strings command;
    long age_seconds;     /* of the process */
    uint64_t start_ticks; /* tells it from a later process with the same pid */
    bool is_stopped;      /* as by Ctrl-Z, so that SIGTERM alone does not end it */
};

struct holders {
    struct holder *items;
    size_t count;
};

/* One entry for each device and process, in the order of the devices. `root` is what stands for
 * "/": empty on a real host. Only root can see the files of other users' processes. */
struct holders holders_find(struct arena *arena, const char *root);

/* False if there is no such process. */
bool holders_describe(struct arena *arena, int pid, const char *device, struct holder *holder);

/* The number, where /etc/passwd has no name for it. */
const char *holders_user_name(struct arena *arena, uid_t user);

/* The member "holders", on one line. */
void holders_append_json(struct buf *out, struct holders holders);
