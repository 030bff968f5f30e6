/* The small programs that the library writes for itself, each compiled once. */
#pragma once

#include "library/program.h"

/* Runs the program in `code`, which has one input and one output. */
slicerun_error *program_cache_apply(const struct buf *code, const slicerun_tensor *input,
                                    slicerun_tensor **output);

void program_cache_clear(slicerun_accelerator *accelerator);
