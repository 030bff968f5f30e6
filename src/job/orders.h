/* All that another machine needs to run a planned job as its launcher. */
#pragma once

#include "records/record.h"
#include "supervisor/attempt.h"

struct orders {
    struct record record; /* its id, command and target */
    const char *log_dir;  /* or NULL */

    struct plan plan;
    struct survey_request survey;
    struct job_options options; /* the times and counts */
    int host_timeout_ms;
    bool uses_sudo;

    struct numbers workers;
    struct login *logins; /* by which the first host reaches each of the plan's */
    const char *known_hosts;
};

/* Both ends are the same executable, so the one frame needs no version. */
void orders_put(struct buf *out, const struct orders *orders);
bool orders_take(struct arena *arena, struct frame *frame, struct orders *orders);
