/* Runs a plan on a cluster, until nothing of it is left on any host. */
#pragma once

#include "launch/cluster.h"
#include "launch/record.h"

/* Besides a worker's own status, 128 + a signal, and 2 for a usage error. */
enum { EXIT_USAGE = 2, EXIT_HOST_LOST = 69 };

struct job_options {
    const struct record *record;
    int grace_ms;     /* between SIGTERM and SIGKILL */
    bool keeps_going; /* each process runs to its own end, whatever the others do */

    /* Gets the status lines that the launcher has no use for itself. May be NULL. */
    void (*on_status)(void *context, const char *task, const char *line);
    void *context;
};

/* Every host has been surveyed. Returns the exit status, having reported any failure; or -1. */
int job_run(struct cluster *cluster, const struct plan *plan, const struct job_options *options,
            struct error *err);
