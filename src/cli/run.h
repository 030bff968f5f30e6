/* The steps that launch, test and exec share: open, survey, then start a plan. */
#pragma once

#include "cli/target.h"
#include "launch/job.h"

struct run {
    const struct invocation *call;
    struct config config;
    struct target target;
    struct env user_env; /* from --env and the config */
    struct cluster cluster;
    struct record record;
};

#define SCOPED_RUN SCOPED(run_close) struct run

/* Reads the config, and finds the slice. */
int run_open(struct run *run, const struct invocation *call, struct error *err);

/* Reaches every host, and returns what the first found; NULL if any has a problem. A dry run
 * looks at this machine instead. */
const struct survey *run_survey(struct run *run, struct survey_request request, struct error *err);

/* Runs the plan, or shows it in a dry run. Returns the exit status, or -1. */
int run_start(struct run *run, struct plan *plan, struct job_options options, struct error *err);

void run_close(struct run *run);
