/* Chooses, with the user, what `slicerun doctor --fix` does. */
#pragma once

#include "doctor/health.h"
#include "job/run.h"

/* Says what can be done, and asks. It disconnects the hosts first, since a person may take longer
 * than they would wait. Fails if it must ask and has no terminal. */
int doctor_choose_repairs(struct run *run, struct health_findings findings, struct repairs *chosen,
                          struct error *err);
