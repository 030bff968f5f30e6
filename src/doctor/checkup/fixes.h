/* What `slicerun doctor --fix` may do on a host. Every host gets the whole list. */
#pragma once

#include "base/env.h"

#include <stdint.h>

struct repair {
    const char *machine; /* as in its checkup; any other host passes over this repair */
    int pid;             /* is sent SIGTERM; 0 means that stale lock files are removed */
    uint64_t start_ticks;
};

struct repairs {
    struct repair *items;
    size_t count;
};

/* What the user was shown may be minutes old, so each is verified first. Nothing is reported: the
 * checkup that follows tells what is left. */
void repairs_apply(struct repairs repairs, struct env env);
