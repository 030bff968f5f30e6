/* Finds the processes that have this machine's TPU chips open. */
#pragma once

#include "base/arena.h"
#include "base/buf.h"

struct holder {
    const char *device; /* such as "/dev/accel0" */
    int pid;
    const char *user; /* the number, where /etc/passwd has no name for it */
    struct strings command;
    long age_seconds; /* of the process */
};

struct holders {
    struct holder *items;
    size_t count;
};

/* One entry for each device and process, in the order of the devices. `root` is what stands for
 * "/": empty on a real host. Only root can see the files of other users' processes. */
struct holders holders_find(struct arena *arena, const char *root);

/* A JSON list on one line. */
void holders_append_json(struct buf *out, struct holders holders);
