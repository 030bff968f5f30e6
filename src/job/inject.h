/* --inject: watches a job on a virtual pod, and makes its hosts fail on cue. */
#pragma once

#include "job/target.h"
#include "supervisor/attempt.h"

/* Checks the faults that were asked for, if any, and sets the job's observer. */
int inject_prepare(const struct invocation *call, const struct target *target,
                   struct job_options *options, struct error *err);
