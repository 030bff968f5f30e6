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
