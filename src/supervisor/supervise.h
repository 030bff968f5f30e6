/* Runs a job, and runs it again after a failure or a preemption if that was asked for. */
#pragma once

#include "records/record.h"
#include "supervisor/attempt.h"

/* `request` is the survey that the hosts have answered, and is repeated before each restart. Logs
 * go to the record's folder. Returns the last attempt's exit status, which it records; or -1. */
int supervise(struct cluster *cluster, const struct survey_request *request, struct plan *plan,
              struct job_options options, struct record *record, struct error *err);
