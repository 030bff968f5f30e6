/* Moves a trainer's variables between the host and the devices, one at a time. */
#pragma once

#include "library/trainer.h"

/* Zeroed room for the largest variable, which the caller frees; NULL without memory. */
float *variables_room(const slicerun_trainer *trainer);

/* Collective. The variable takes the `values` of the process that has `rank`. */
slicerun_error *variables_set(slicerun_trainer *trainer, const struct variable *variable,
                              const float *values, int rank);

/* Collective. Gathers a sharded variable into a new tensor, and waits for it. */
slicerun_error *variables_join(const slicerun_trainer *trainer, const struct variable *variable,
                               slicerun_tensor **whole);

/* Fills a slot with zeros, through `room`. */
slicerun_error *variables_clear(slicerun_trainer *trainer, size_t slot, float *room);

/* Forgets the loss and what was accumulated, and sets the count of updates. */
slicerun_error *variables_restart(slicerun_trainer *trainer, uint64_t updates, float *room);
