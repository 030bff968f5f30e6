/* Which Python runs what. */
#pragma once

#include "cli/command.h"

/* What a host should try for the job, in order. */
struct strings interpreter_for_job(const struct invocation *call, bool is_remote);

/* Those that may have the virtual TPU's compiler, which need not be the job's own. */
struct strings interpreter_for_virtual_tpu(const struct invocation *call);
