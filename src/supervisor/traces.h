/* The launcher's end of --trace: asks each host for it, keeps what they send, and reports. */
#pragma once

#include "supervisor/attempt_state.h"

/* NULL if the job is not traced. The other functions then do nothing. */
struct traces *traces_open(const struct attempt *attempt);

/* Right before the host's START. */
void traces_request(const struct attempt *attempt, struct host *host);

/* The rest of an AGENT_TRACED frame, after the process. */
bool traces_take(struct attempt *attempt, struct task *task, struct frame *frame);

/* Prints the table and the advice, and writes the timeline. */
void traces_report(struct attempt *attempt);

void traces_close(struct attempt *attempt);
