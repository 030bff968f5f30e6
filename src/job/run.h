/* The steps that commands with hosts share: open, survey, then start a plan. */
#pragma once

#include "job/target.h"
#include "supervisor/attempt.h"

struct run {
    struct invocation *call;
    struct config config;
    struct target target;
    struct env user_env; /* from --env and the config */
    struct survey_request survey;
    struct cluster cluster;
    int parent_fd; /* with --detach */
};

#define SCOPED_RUN SCOPED(run_close) struct run

/* Reads the config, and fills in the options that it may stand in for. */
int run_configure(struct run *run, struct invocation *call, struct error *err);

/* Finds the slice, the part of it that is selected, and the way to each host. */
int run_open(struct run *run, struct error *err);

/* These four are steps of run_open. The last three ask the hosts something before the job does. */
int run_select(struct run *run, struct error *err);
int run_learn_type(struct run *run, struct numbers workers, struct error *err);
int run_reach(struct run *run, struct error *err);
void run_disconnect(struct run *run);

/* Reaches every host and puts `run->survey` to it, with the job's folder filled in. Fails only for
 * hosts that cannot be reached. It may be repeated. */
int run_connect(struct run *run, struct error *err);

/* The same, with no attempt to regain access, so that the cluster stays open after a denial. */
int run_connect_once(struct run *run, struct error *err);

/* Sends the current folder to every remote host. Call it before anything else connects. */
int run_sync(struct run *run, struct error *err);

/* Connects, and checks that the hosts are fit for the job and agree. Returns what the first found,
 * or NULL. A dry run looks at this machine instead. */
const struct survey *run_survey(struct run *run, struct error *err);

/* Runs the plan, or shows it in a dry run. Returns the exit status, or -1. */
int run_start(struct run *run, struct plan *plan, struct job_options options, struct error *err);

void run_close(struct run *run);
