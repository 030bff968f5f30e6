/* Ends a failed job with its likeliest cause, drawn from the logs of all its ranks. */
#pragma once

#include "supervisor/attempt_state.h"

/* The job has a culprit. Says nothing if there is nothing to add to that one's last output. */
void job_diagnose(struct attempt *attempt);
