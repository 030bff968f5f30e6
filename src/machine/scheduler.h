/* Whether something else has started slicerun once on each host. */
#pragma once

#include "topology/slice.h"

/* Set by `slicerun exec`. */
#define HOST_INDEX_VARIABLE "SLICERUN_HOST_INDEX"
#define HOST_COUNT_VARIABLE "SLICERUN_HOST_COUNT"

struct scheduler {
    const char *name;     /* NULL if there is none */
    int rank;             /* this host's place among them, or NO_WORKER */
    struct strings hosts; /* if it names them */
};

int scheduler_detect(struct arena *arena, struct env env, struct scheduler *scheduler,
                     struct error *err);

/* Expands Slurm's "tpu-[01-03,7],login". */
int scheduler_expand_nodes(struct arena *arena, const char *list, struct strings *hosts,
                           struct error *err);
