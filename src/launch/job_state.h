/* The state of a running job, shared by the files that drive it and report on it. */
#pragma once

#include "launch/console.h"
#include "launch/fold.h"
#include "launch/job.h"
#include "launch/remarks.h"
#include "launch/task.h"

struct job_host {
    struct job_task *tasks;
    size_t task_count;
    bool is_busy;  /* between START and DONE */
    bool is_lost;  /* while it was busy */
    uint32_t owed; /* output that has been taken, and not yet given back as credit */
};

struct job {
    struct arena *arena;
    struct cluster *cluster;
    const struct plan *plan;
    const struct job_options *options;

    struct job_task *tasks;
    struct job_host *hosts;
    size_t busy_hosts;
    uint32_t window;

    struct printer *printer;
    struct console *console;
    struct traces *traces; /* or NULL */
    struct fold *fold;     /* or NULL */
    struct job_view *view;
    struct watchdog *watchdog;
    struct remarks remarks;

    enum job_cause cause;
    int status;
    const struct job_task *culprit;
    const char *detail; /* what the cause has to add, or NULL */
    struct job_surprise surprise;
    bool is_stopping;
    uint64_t signalled_at_ms; /* or 0 */
    bool is_overdue;          /* some host has outlasted SIGKILL */
    bool has_reported;
    struct watch *deadline;
};

/* Says how the job ended, once every host is idle. */
void job_report(struct job *job);
