/* Where a command runs: which slice, on which device, and how its hosts are reached. */
#pragma once

#include "cli/command.h"
#include "config/config.h"
#include "plan/plan.h"
#include "pod/pod.h"
#include "transport/route.h"

struct target {
    enum device device;
    struct slice slice; /* off a TPU it has hosts and no shape */
    bool is_virtual;    /* also when we were started on a virtual host */
    struct pod pod;

    struct route *routes; /* one for each host; empty for one that is not ours to start */
    int only_host;        /* or NO_WORKER */
    struct env inherited; /* the environment of a local worker, before the plan's edits */
};

/* Describes the slice that the flags name, or else this machine's. Its generation is NULL if
 * there is none. It starts nothing. */
int target_describe(const struct invocation *call, struct slice *slice, struct error *err);

/* Starts the virtual pod, if one is asked for and this is no dry run. target_close is due even
 * after a failure. */
int target_open(const struct invocation *call, const struct config *config, struct target *target,
                struct error *err);

void target_close(struct target *target);

/* "virtual v4-16 (8 chips on 2 hosts, simulated on this machine's CPU)". */
const char *target_summary(struct arena *arena, const struct target *target);
