/* What the executor's Python calls. python/slicerun/_executor/native.py declares the same. */
#pragma once

#include "virtual/executor/ffi.h"
#include "wire/lanes.h"

#pragma GCC visibility push(default)

/* Computes a collective that has no kernel here. Each member has a description, and `buffer_count`
 * addresses in `buffers`: its operands, then its results. A failure must halt the gate. */
typedef void executor_compute(size_t members, const struct ffi_string *descriptions,
                              void *const *buffers, size_t buffer_count);

void executor_compute_with(executor_compute *compute);

/* XLA's handler for a collective. Returns its error, or NULL. */
void *executor_collective(struct ffi_call *call);

/* Fails every collective, now and from now on. Only the first call has an effect. */
void executor_halt(int code, const char *message);

typedef void executor_visitor(int rank, const struct ffi_string *group,
                              const struct ffi_string *description);

/* Visits the ranks that wait, while none can move. Returns how often a rank has come so far. */
uint64_t executor_visit_waiting(executor_visitor *visit);

/* As in lanes.h. */
struct lanes *executor_offer_lanes(int socket);
bool executor_send(struct lanes *lanes, const void *data, size_t size);
bool executor_receive(struct lanes *lanes, void *data, size_t size);

#pragma GCC visibility pop
