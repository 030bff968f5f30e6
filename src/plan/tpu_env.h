/* The variables that tell libtpu, torch_xla and JAX where a process is. */
#pragma once

#include "topology/slice.h"

/* All that a framework would otherwise ask the metadata server, but for the worker's own id. */
struct env tpu_env_describe_slice(struct arena *arena, const struct slice *slice);

/* "host:port" of every process, when each has one chip or core. */
const char *tpu_env_process_addresses(struct arena *arena, const struct slice *slice);

/* Gives the process one chip or core, with the values that torch_xla's own spawn computes. */
void tpu_env_place_process(struct arena *arena, struct env *env, const struct slice *slice,
                           const char *addresses, int worker, int local_rank);

void tpu_env_join_slices(struct arena *arena, struct env *env, const struct slice *slices,
                         size_t slice_count, size_t slice, int local_rank);
