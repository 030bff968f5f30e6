/* An epoch is one order of all samples. Each step takes the next `step_size` places of it, and the
 * ranks take theirs in turn. Places past the end wrap round to the start. */
#pragma once

#include "library/errors.h"

#include <stddef.h>
#include <stdint.h>

struct slicerun_sampler {
    slicerun_sampler_options options;
    int rank_count;
    size_t rank_size; /* samples in one rank's batch */
    size_t step_size; /* in those of all ranks */

    size_t *order; /* NULL without a shuffle */
    bool is_drawn;
    uint64_t drawn_seed;
};

/* Whether a step follows once `done` samples of an epoch have been given out. */
bool sampler_has_step(const slicerun_sampler *sampler, size_t done);

/* The index of the sample at a place of an epoch. */
size_t sampler_index(slicerun_sampler *sampler, uint64_t epoch, size_t place);

/* shuffle.c */

/* Writes the numbers below `count` to `order`. As in PyTorch, only the seed's low 32 bits count. */
void shuffle_indices(uint64_t seed, size_t *order, size_t count);
