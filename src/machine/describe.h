/* Checks one set of facts against the chips on the bus, and makes a slice of them. */
#pragma once

#include "machine/facts.h"
#include "topology/pci.h"
#include "topology/slice.h"

enum { POD_CHIPS_PER_HOST = 4 };

#define DESCRIBE_BY_HAND                                                                           \
    "to do without the metadata, set TPU_SKIP_MDS_QUERY=1 and TPU_ACCELERATOR_TYPE, and on a pod " \
    "TPU_WORKER_HOSTNAMES and TPU_WORKER_ID"

/* Where neither tells of a TPU, the call succeeds and leaves the shape's generation NULL. */
int describe_slice(struct arena *arena, const struct facts *facts, struct pci_chips chips,
                   struct slice *slice, struct error *err);

/* Adds to the slice's warnings. */
void describe_warn(struct arena *arena, struct slice *slice, const char *format, ...)
    PRINTF_LIKE(3);

/* inherited.c */

/* Removes the facts that cannot be true of `real`, and returns them as "NAME=value". */
struct strings inherited_drop_contradictions(struct arena *arena, struct facts *facts,
                                             const struct slice *real);

/* Where the slice has fewer chips than its host, finds which they are. */
void inherited_find_chips(struct arena *arena, struct env env, struct slice *slice);

/* Warns if per-process variables, which a launch replaces, were meant to choose part of the slice.
 */
void inherited_check_process_bounds(struct arena *arena, struct env env, struct slice *slice);

/* What the two halves of describe_slice share. */

struct reading {
    struct arena *arena;
    const struct fact *of;
    struct pci_chips chips;
    struct strings names; /* as listed, not yet checked */
    struct slice *slice;
    struct error *err;
};

/* Adds the next step to the error, which depends on where the wrong fact came from. */
int reading_blame(const struct reading *r, struct fact fact);

/* Finds the hosts of a slice whose shape is known, and which of them this machine is. */
int reading_find_workers(const struct reading *r, struct fact addresses);
