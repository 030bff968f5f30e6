/* Whether this launcher starts every host, or only its own because others start theirs. */
#pragma once

#include "config/config.h"
#include "job/place.h"

struct share {
    int only_host;      /* or NO_WORKER, to start them all */
    const char *reason; /* why only that one */

    /* A command that came over ssh to a pod's worker may have come to all of them, as from
     * `gcloud ssh --worker=all`, and nothing says so. Then worker 0 starts the hosts that it can
     * reach and that have no launcher of their own, and the others start only themselves. */
    bool may_have_siblings;

    const char *first_in_scheduler; /* the host that JAX takes for process 0, or NULL */
};

/* Where the slice has no hosts yet, takes them from the scheduler or the flags. */
int share_decide(const struct invocation *call, const struct config *config, struct place *place,
                 struct share *share, struct error *err);
