/* The state of a running job, shared by the files that drive it and report on it. */
#pragma once

#include "supervisor/attempt.h"
#include "supervisor/task.h"
#include "view/console.h"
#include "view/fold.h"
#include "view/remarks.h"

struct attempt_host {
    struct task *tasks;
    size_t task_count;
    bool is_busy;  /* between START and DONE */
    bool is_lost;  /* while it was busy */
    uint32_t owed; /* output that has been taken, and not yet given back as credit */
};

struct attempt {
    struct arena *arena;
    struct cluster *cluster;
    const struct plan *plan;
    const struct supervision *supervision;
    const struct job_spec *spec;

    struct task *tasks;
    struct attempt_host *hosts;
    size_t busy_hosts;
    uint32_t window;

    struct printer *printer;
    struct console *console;
    struct traces *traces; /* or NULL */
    struct fold *fold;     /* or NULL */
    struct job_view *view;
    struct watchdog *watchdog;
    struct remarks remarks;

    enum end_cause cause;
    int status;
    const struct task *culprit;
    const char *detail; /* what the cause has to add, or NULL */
    struct job_surprise surprise;
    bool is_stopping;
    uint64_t signalled_at_ms; /* or 0 */
    bool is_overdue;          /* some host has outlasted SIGKILL */
    bool has_reported;
    struct watch *deadline;
};

/* Says how the job ended, once every host is idle. */
void attempt_report(struct attempt *attempt);
