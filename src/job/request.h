/* Turns flags and config into what the planner is asked for. A flag beats the file. */
#pragma once

#include "job/run.h"

/* Fills in all but the program: its kind, command and traits. */
int request_from_options(const struct run *run, const struct survey *survey,
                         struct request *request, struct error *err);

/* Plans the job, and checks that a virtual TPU will be able to compile for it. */
int request_plan(const struct run *run, const struct request *request, struct plan *plan,
                 struct error *err);
