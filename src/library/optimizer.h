/* Writes and compiles the trainer's own programs. */
#pragma once

#include "library/trainer.h"

/* The optimizer's name in checkpoints, and Optax's names for its moments. */
struct optimizer {
    const char *name;
    size_t moment_count;
    const char *moments[MAX_MOMENTS];
};

const struct optimizer *optimizer_of(const slicerun_trainer_options *options);

/* `shapes` are those of the trainer's slots. */
slicerun_error *optimizer_compile(slicerun_trainer *trainer, const slicerun_shape *shapes);
