/* The three forms in which `slicerun topology` prints a slice. */
#pragma once

#include "base/buf.h"
#include "machine/holders.h"
#include "topology/slice.h"

struct slice_report {
    struct slice slice;
    struct numbers workers; /* the number of each of its hosts */
    const int *worker_at;   /* the same by position, x fastest */
    struct holders holders;
    bool is_probed;
    bool is_virtual;
};

void topology_append_text(struct buf *out, const struct slice_report *described);
void topology_append_json(struct buf *out, const struct slice_report *described);

/* Lines for a POSIX shell. */
void topology_append_exports(struct buf *out, struct env variables);
