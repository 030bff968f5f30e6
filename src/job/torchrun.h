/* Reads torchrun's flags and variables as slicerun's own. */
#pragma once

#include "job/invocation.h"

/* Adds the defaults from PET_* and PYTHON_EXEC to `call->options`, and fills in the options that
 * torchrun's flags stand for. */
int torchrun_translate(struct invocation *call, struct error *err);
