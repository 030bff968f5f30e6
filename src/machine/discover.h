/* Gathers what this machine knows about its slice.
 *
 * For each fact the environment wins, then the metadata server, then the PCI bus and the rules
 * for the type. Variables that contradict the metadata count only if they describe a slice of
 * their own. docs/hosts.md has the rules. */
#pragma once

#include "topology/slice.h"

/* `root` is what stands for "/": empty on a real host. Where nothing tells of a TPU, the call
 * succeeds and leaves the shape's generation NULL. For a TPU of a generation that we do not know it
 * fails, and sets the slice's `unknown_tpu`. */
int discover_slice(struct arena *arena, const char *root, struct env env, struct slice *slice,
                   struct error *err);

enum discover_need {
    NEED_SLICE,
    /* Variables that describe a slice of their own yield to the metadata too, so that the workers
     * keep the platform's numbers. */
    NEED_WORKER_NUMBERS,
    /* The job stays on this host's chips, so it does not matter whether they are part of a pod. */
    NEED_OWN_CHIPS,
};

/* The same, for a job that takes part of the slice. */
int discover_for(struct arena *arena, const char *root, struct env env, enum discover_need need,
                 struct slice *slice, struct error *err);

/* The server that may be asked on this machine, or NULL. Off Google's cloud the usual address
 * belongs to someone else, or to nobody. */
const char *discover_metadata_server(const char *root, struct env env);
