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
    double devices; /* that run it; 0 if it does not say */

    /* HBM beyond its arguments. The compiler is thrifty when it recomputes what is cheap. */
    double least_bytes;
    double thrifty_bytes;
    double plain_bytes;
    double most_thrifty_bytes;
    double most_plain_bytes;

    double result_bytes;    /* that take no donated argument's place */
    double gathered_bytes;  /* of its largest weight */
    double offloaded_bytes; /* temporaries in the host's memory */
    struct timing timing;
};

/* From an HloModuleProto, which must last as long as the program. */
struct program *program_analyse(struct arena *arena, const struct hardware *hardware,
                                struct proto bytes, struct error *err);
