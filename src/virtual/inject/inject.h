/* --inject: watches a job on a virtual pod, and makes its hosts fail on cue. */
#pragma once

#include "hosts/target.h"
#include "supervisor/attempt.h"

/* Checks the faults that were asked for, if any, and sets the job's observer. */
int inject_prepare(const struct target *target, struct supervision *supervision, struct error *err);
