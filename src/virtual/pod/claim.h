/* Works out, from libtpu's variables alone, which chips a process wants and who its peers are.
 * What the variables leave out comes from the host's metadata, as with libtpu. */
#pragma once

#include "base/env.h"
#include "topology/shape.h"

enum { MAX_NODES_PER_HOST = 8, MAX_PORT = 65535 };

struct endpoint {
    int worker; /* counted across all slices */
    int port;
};

/* With one slice, the rest means nothing. */
struct multislice {
    int slices;
    int slice;
    int port;
    const char *coordinator_address;
    struct endpoint coordinator; /* its port is 0 if the address has none */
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
    struct multislice multislice;
};

/* `hosts` are those of all slices. The error is worded as libtpu's, where its wording is known. */
int claim_resolve(struct arena *arena, const struct shape *shape, struct strings hosts, int worker,
                  struct env variables, struct claim *claim, struct error *err);

/* Refuses a job of more devices than an executor can run. */
int claim_check_device_count(const struct shape *shape, const struct claim *claim,
                             struct error *err);

bool endpoint_equal(struct endpoint a, struct endpoint b);

/* The worker that a process on `own_worker` reaches by this name or address, or -1. */
int claim_find_host(struct strings hosts, const char *host, int own_worker);

/* Leaves `value` alone if the variable is not set. */
int claim_read_int(struct env variables, const char *name, int min, int max, int *value,
                   struct error *err);

/* Whether `b` is among the peers of `a`. */
bool claim_lists(const struct claim *a, const struct claim *b);

/* Whether two processes of one slice, or of one multislice job, describe the same. */
int claim_check_agreement(const struct claim *a, const struct claim *b, struct error *err);
