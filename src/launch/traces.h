/* The launcher's end of --trace: asks each host for it, and keeps what the hosts send. */
#pragma once

#include "launch/job_state.h"

/* Right before the host's START. */
void traces_request(const struct job *job, struct host *host);

/* The rest of an AGENT_TRACED frame, after the process. */
bool traces_take(struct job *job, struct job_task *task, struct frame *frame);
