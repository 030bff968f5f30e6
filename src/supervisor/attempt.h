/* Runs a plan once on a cluster, until nothing of it is left on any host. */
#pragma once

#include "hosts/cluster/cluster.h"

/* Besides a worker's own status, and 128 + a signal. */
enum { EXIT_USAGE = 2, EXIT_HOST_LOST = 69, EXIT_PREEMPTED = 75, EXIT_HUNG = 124 };

/* The first thing to go wrong decides; what follows from it is noise. Only a lost host, which
 * takes time to notice, displaces the failure of a task on another. */
enum end_cause {
    CAUSE_NONE,
    CAUSE_TASK_FAILED,
    CAUSE_TASK_REFUSED, /* the worker found, before the script began, that it cannot run */
    CAUSE_SURPRISE,     /* and this, before any work on the TPU, that it needs other processes */
    CAUSE_HOST_LOST,
    CAUSE_PREEMPTED,
    CAUSE_HUNG,
    CAUSE_SIGNAL,
    CAUSE_OUTPUT_FAILED,
};

struct job_surprise {
    const struct surprise *what;
    const char *where; /* "train.py:80" */
};

struct attempt_end {
    enum end_cause cause;
    struct job_surprise surprise; /* if that is the cause; it lasts as long as the cluster */
};

struct job_replanner {
    void *context;
    int (*replan)(void *context, const struct job_surprise *surprise, struct plan *plan,
                  struct error *err);
};

struct attempt;

/* Follows a job through its attempts. */
struct job_observer {
    void *context;
    void (*on_start)(void *context, struct attempt *attempt); /* before any host has been told to */
    void (*on_output)(void *context, size_t task, int fd, const char *bytes, size_t size);
    void (*on_idle)(void *context); /* nothing of the attempt is left on any host */
    void (*on_over)(void *context); /* and there will be no other */
};

struct job_options {
    const char *log_folder;
    int grace_ms; /* between SIGTERM and SIGKILL */
    int preemption_grace_ms;
    int hang_warning_ms; /* without progress, before a report; 0 for never */
    int hang_timeout_ms; /* and before the job is ended */
    int max_restarts;
    bool is_detached;
    bool traces;
    const char *trace_file; /* for the timeline: NULL for none, "" to put it with the logs */
    bool is_quiet;
    bool keeps_going;           /* each process runs to its own end, whatever the others do */
    bool folds;                 /* with one process a host, equal output is shown once */
    struct numbers shown_ranks; /* if any, the local ranks whose output is shown */

    /* Gets the status lines that the launcher has no use for itself. May be NULL. */
    void (*on_status)(void *context, const char *task, const char *line);
    void *context;

    const struct job_observer *observer;   /* or NULL */
    const struct job_replanner *replanner; /* without one, a surprise ends the job */
};

/* Every host has been surveyed. Returns the exit status, having reported any failure; or -1. */
int attempt_run(struct cluster *cluster, const struct plan *plan, const struct job_options *options,
                struct attempt_end *end, struct error *err);
