#pragma once

#include "job/run.h"

/* What the user has set for the job: with --env, in the config, or in this shell. Or NULL. */
static inline const char *job_variable(const struct run *run, const char *name)
{
    const char *value = env_get(run->user_env, name);
    return value ? value : env_get(run->call->env, name);
}
