/* What the parts of the planner share. */
#pragma once

#include "plan/plan.h"

struct planner {
    struct arena *arena;
    const struct slice *slices;
    size_t slice_count;
    const struct request *request;
    const struct job_spec *spec;
    struct plan *plan;

    const struct framework *framework;
    enum process_model model;
    int per_host;
    struct strings argv;

    /* Of the slice being planned. They grow with the pod, so its processes share one copy. */
    struct env description;
    const char *addresses;
};

/* model.c */

/* Sets `p->model` for a TPU, and returns it in words, with the reason. */
const char *planner_choose_model(struct planner *p);
struct strings planner_task_argv(const struct planner *p);

/* rank_env.c */

const char *planner_first_host(const struct planner *p);
void planner_set_rank_variables(const struct planner *p, struct env *env, int host, int local_rank);
void planner_set_master_variables(const struct planner *p, struct env *env);
void planner_set_variables_off_tpu(const struct planner *p, struct env *env, int host,
                                   int local_rank);
void planner_set_common_variables(const struct planner *p, struct env *env);

/* tpu_variables.c */

void planner_set_tpu_variables(const struct planner *p, struct env *env, size_t slice, int host,
                               int local_rank);
