/* What `slicerun doctor --fix` may do on a host. Every host gets the whole list. */
#pragma once

#include "wire/fields.h"

#include <stdint.h>

struct fix {
    const char *machine; /* as in its checkup; any other host passes over this fix */
    int pid;             /* is sent SIGTERM; 0 means that stale lock files are removed */
    uint64_t start_ticks;
};

struct fixes {
    struct fix *items;
    size_t count;
};

extern const struct field FIXES_FIELDS[];

/* What the user was shown may be minutes old, so each is verified first. Nothing is reported: the
 * checkup that follows tells what is left. */
void fixes_apply(struct fixes fixes, struct env env);
