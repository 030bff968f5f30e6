/* Each collective is a small StableHLO program; how the data moves is the plugin's business. */
#pragma once

#include "library/tensor.h"

/* slicerun_gather, but only the first `rows` of the result. */
slicerun_error *collectives_gather_first(const slicerun_tensor *tensor, int64_t rows,
                                         slicerun_tensor **result);
