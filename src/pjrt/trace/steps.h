/* Sorts launches into families, and notes what came between one launch of a family and the next.
 * So a burst of reads or compiles, as when a model is saved, marks one step and not many.
 *
 * Both functions need the ledger locked. A NULL device stands for all of the process's. */
#pragma once

#include "pjrt/trace/programs.h"
#include "wire/trace_memory.h"

void steps_add_launch(struct trace_slot *slot, struct program *program, const PJRT_Device *device,
                      size_t arguments);

void steps_add_read(struct trace_slot *slot, const PJRT_Device *device);
