/* Syncs all the remote hosts of a cluster at once, while the event loop keeps running. */
#pragma once

#include "hosts/target.h"
#include "sync/manifest.h"

/* Each has an entry for every host, which is NULL where there is nothing to say. */
struct sync_results {
    const char **outcomes;
    const char **changes; /* only in a dry run */
    const char **failures;
    const char *hint; /* for the first failure */
    bool has_lost_host;
};

/* The hosts must be connected. A host's failure is a result, and stops no other host. */
int sync_hosts(struct cluster *cluster, const struct ssh *ssh, struct manifest manifest,
               struct sync_results *results, struct error *err);

/* project.c. Call these before anything else connects. They return the exit status, or -1. */
int sync_project(struct target *target, bool is_dry_run, struct error *err);
int sync_if_asked(struct target *target, struct error *err);

/* copy.c. sync_if_asked does this for a pod with --virtual-disks own. */
int sync_to_virtual_disks(const struct target *target, struct error *err);
