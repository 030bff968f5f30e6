/* Which Python runs what. */
#pragma once

#include "job/invocation.h"

/* `python -m slicerun` names its interpreter here, which then comes before those on PATH. */
#define CALLER_PYTHON_VARIABLE "SLICERUN_CALLER_PYTHON"

/* What a host should try for the job, in order. */
struct strings interpreter_for_job(const struct invocation *call, bool is_remote);

/* The job's on this machine, or NULL if there is none. */
const char *interpreter_here(const struct invocation *call);

/* Those that may have the virtual TPU's compiler, which need not be the job's own. */
struct strings interpreter_for_virtual_tpu(const struct invocation *call);
