/* Works out, from libtpu's variables alone, which chips a process wants and who its peers are.
 * What the variables leave out comes from the host's metadata, as with libtpu. */
#pragma once

#include "base/env.h"
#include "topology/shape.h"

enum { MAX_NODES_PER_HOST = 8 };

struct endpoint {
    int worker;
    int port;
};

struct claim {
    struct endpoint self;
    int task;
    struct bounds process_bounds;
    struct bounds chip_bounds;
    int nodes[MAX_NODES_PER_HOST];
    int node_count;
    struct strings addresses; /* of every process, in task order */
    struct endpoint *peers;   /* the same, resolved */
};

/* The error is worded as libtpu's, where its wording is known. */
int claim_resolve(struct arena *arena, const struct shape *shape, struct strings hosts, int worker,
                  struct env variables, struct claim *claim, struct error *err);

bool endpoint_equal(struct endpoint a, struct endpoint b);

/* Whether two processes, one of which lists the other, describe the same slice. */
int claim_check_agreement(const struct claim *a, const struct claim *b, struct error *err);
