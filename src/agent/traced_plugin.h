/* Puts the tracer where a process's framework will look for its PJRT plugin. */
#pragma once

#include "base/env.h"
#include "base/error.h"

/* Adds to `edits`, which the process is about to be started with. `python` is NULL for a job that
 * runs some other program. Fails if this host has no plugin for the tracer to stand in front of. */
int traced_plugin_insert(struct arena *arena, const char *python, struct env *edits,
                         struct error *err);
