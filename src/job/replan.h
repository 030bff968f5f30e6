/* Plans a job anew once a worker has shown the first plan to be wrong. */
#pragma once

#include "job/run.h"

/* It keeps its own copy of the request. */
const struct job_replanner *replanner_create(const struct run *run, const struct request *request);
