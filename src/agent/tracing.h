/* Shares memory with the tracers of a job's processes, and sends on what they write there. */
#pragma once

#include "base/env.h"
#include "base/error.h"
#include "io/channel.h"

/* Reads an AGENT_TRACE frame, and reports once a second until it is closed. The other functions
 * accept NULL, for a job that is not traced. */
struct tracing *tracing_open(struct frame *frame, struct channel *channel);

/* Adds the variables that make the next task load the tracer. Call it for each in turn. */
int tracing_prepare(struct tracing *tracing, struct env *edits, struct error *err);

void tracing_report(struct tracing *tracing, size_t task);

/* Reports a last time. The memory has no name, so nothing of it is left. */
void tracing_close(struct tracing **owner);

/* traced_plugin.c */

/* Adds to `edits`, which the process is about to be started with. `python` is NULL for a job that
 * runs some other program. Fails if this host has no plugin for the tracer to stand in front of. */
int traced_plugin_insert(struct arena *arena, const char *python, struct env *edits,
                         struct error *err);
