/* Numbers the job's devices, and says where this process stands among the others. */
#pragma once

#include "library/accelerator.h"

/* Fills in the accelerator's processes and devices from its client. */
slicerun_error *devices_list(slicerun_accelerator *accelerator);
