/* Has a run's hosts examined: for `slicerun doctor`, and before a launch. */
#pragma once

#include "doctor/health.h"
#include "job/run.h"

/* Judges the checkups in the hosts' last surveys. */
struct health_findings run_judge(const struct run *run, struct health_purpose purpose);

/* Asks again while `is_pending` holds for some finding, for as long as a job takes to end. Fails
 * if a host is lost. */
int run_await_health(struct run *run, struct health_purpose purpose,
                     bool (*is_pending)(const struct health_finding *, const void *context),
                     const void *context, struct error *err);

/* The cheap checks. Warns, and fails for what would make the job fail. */
int run_check_health(struct run *run, const struct request *request, const struct plan *plan,
                     struct error *err);
