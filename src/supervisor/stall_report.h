/* Puts what the launcher knows about a stalled job before the user. */
#pragma once

#include "explain/stack.h"
#include "supervisor/attempt_state.h"

/* `stacks` has an entry for each task, which is empty if its host did not answer. */
void stall_report(struct attempt *attempt, const struct stacks *stacks, int seconds,
                  bool is_detailed);
