/* How many processes a job gets, and whether they run on GPUs. */
#pragma once

#include "job/run.h"

/* Once the hosts are surveyed: a job with no device of its own takes the GPUs, if there are any. */
void processes_take_gpus(struct run *run, const struct survey *survey);

/* Sets `num_processes`, `has_ranks` and `gpus`. */
int processes_count(const struct run *run, const struct survey *survey, struct request *request,
                    struct error *err);
