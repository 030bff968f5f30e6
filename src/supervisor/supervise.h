/* Runs a job, and runs it again after a failure or a preemption if that was asked for. */
#pragma once

#include "records/record.h"
#include "supervisor/attempt.h"

/* The hosts have been surveyed. Logs go to the record's folder. Returns the last attempt's exit
 * status, which it records; or -1. */
int supervise(struct cluster *cluster, struct plan *plan, struct supervision supervision,
              struct record *record, struct error *err);
