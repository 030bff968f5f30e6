/* Collective decisions, so that no process goes on to wait for one that has given up. */
#pragma once

#include "library/tensor.h"

/* Finds the first rank of the process with the highest score; -1 if every score is 0. */
slicerun_error *agreement_elect(slicerun_accelerator *accelerator, uint64_t score, int *rank);

/* Overwrites `bytes`, whose size is a multiple of 4, with those of a rank's process. */
slicerun_error *agreement_share(slicerun_accelerator *accelerator, int rank, void *bytes,
                                size_t size);

/* A copy of the error of the first process that has one, or NULL. */
slicerun_error *agreement_first_error(slicerun_accelerator *accelerator, const slicerun_error *own);

/* The same, but a process that has an error gets its own back. */
static inline slicerun_error *agreement_on_error(slicerun_accelerator *accelerator,
                                                 slicerun_error *own)
{
    slicerun_error *first = agreement_first_error(accelerator, own);
    if (!own)
        return first;
    slicerun_error_destroy(first);
    return own;
}

bool agreement_is_mine(const slicerun_accelerator *accelerator, int rank);
