/* Where a command runs: on which device, on which hosts, and how they are reached. */
#pragma once

#include "hosts/route/ssh.h"
#include "job/share.h"
#include "plan/plan.h"
#include "virtual/pod/pod.h"

struct target {
    struct place place;
    struct share share;
    enum device device;
    bool needs_tpu;  /* so DEVICE_ANY means that the hosts have yet to say which they have */
    bool needs_gpus; /* as opposed to having found some */
    bool is_virtual; /* also when we were started on a virtual host */
    struct pod pod;

    const char *layout_path; /* where a probe of the whole slice is kept, or NULL */

    struct strings hosts;   /* of all slices, by the names that the user knows */
    struct numbers workers; /* their numbers, which differ from their places in a part */
    struct route *routes;   /* one for each; empty for one that is not ours to start */
    size_t remote_count;
    struct ssh ssh;
    int denials;
    struct env inherited; /* the environment of a local worker, before the plan's edits */
};

/* A target is made in these steps, of which the third is only for a part. */

/* Starts the virtual pod, if one is asked for and this is no dry run. target_close is due even
 * after a failure. */
int target_open(const struct invocation *call, const struct config *config, struct target *target,
                struct error *err);

/* Lists the hosts, and decides which of them this launcher starts. */
int target_share(const struct invocation *call, const struct config *config, struct target *target,
                 struct error *err);

/* Fails, with `call->is_left_out`, if the part leaves this launcher nothing to start. */
int target_narrow(struct invocation *call, struct target *target, const struct slice *part,
                  struct error *err);

/* Finds the way to each host. */
int target_route(const struct invocation *call, struct target *target, struct error *err);

/* For when ssh was refused. Returns 0 if something has changed, so that it is worth trying again;
 * otherwise amends `err` with what to do. */
int target_regain_access(const struct invocation *call, struct target *target, struct error *err);

void target_close(struct target *target);

int target_devices(const struct target *target); /* on a TPU */

/* "virtual v4-16 (8 devices on 2 hosts, simulated on the CPU)". */
const char *target_summary(struct arena *arena, const struct target *target);
