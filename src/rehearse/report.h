/* What a rehearsal's folder says about the real job. */
#pragma once

#include "base/arena.h"
#include "topology/shape.h"

struct rehearsal {
    const char *folder;
    struct shape shape; /* of one slice */
    int slices;
    /* One step, as lines of the file `events`, counted from 0: the first, and one past the last.
     * Both are 0 where no step repeats; the whole run is then taken as one. */
    size_t step_start;
    size_t step_end;
    int64_t host_bytes;   /* the RAM that the script's processes would take on one host, or 0 */
    struct strings notes; /* sentences on writes, trackers, stand-ins and the like */
};

/* Appends the report, as text or as one JSON object. */
int rehearsal_report(const struct rehearsal *rehearsal, bool as_json, struct buf *out,
                     struct error *err);
