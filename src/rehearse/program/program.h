/* One partitioned program, with what a device needs to run it. */
#pragma once

#include "rehearse/program/lifetimes.h"
#include "rehearse/program/timing.h"

/* A node, wherever it is among the program's loops. */
struct site {
    const struct block *block;
    const struct node *node;
    double runs; /* in one launch */
};

struct program {
    struct hlo_module module;
    const struct block *entry;
    struct site *sites;
    size_t site_count;
    double devices;                          /* that run it; 0 if it does not say */
    double extra_bytes[RECOMPUTATION_COUNT]; /* beyond its arguments */
    double prefetched_bytes;                 /* what a gather that runs early may add */
    double offloaded_bytes;                  /* temporaries in the host's memory */
    struct timing timing;
};

/* From an HloModuleProto, which must last as long as the program. */
struct program *program_analyse(struct arena *arena, const struct hardware *hardware,
                                struct proto bytes, struct error *err);
