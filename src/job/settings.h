/* The flags and config keys that Accelerate's launcher only turns into variables. */
#pragma once

#include "job/run.h"

/* Adds to the request's `settings` and `defaults`. Its processes have been counted. */
int settings_add(const struct run *run, const struct survey *survey, struct request *request,
                 struct error *err);
