/* An array on each local device. */
#pragma once

#include "library/accelerator.h"
#include "library/shapes.h"
#include "library/stablehlo.h"

struct slicerun_tensor {
    slicerun_accelerator *accelerator;
    slicerun_shape shape;
    PJRT_Buffer *buffers[]; /* by local device */
};

#define SCOPED_TENSOR SCOPED(tensor_release) slicerun_tensor *

/* One that has no buffers yet, or NULL without memory. */
slicerun_tensor *tensor_allocate(slicerun_accelerator *accelerator, const slicerun_shape *shape);

/* Destroys it, and sets the pointer to NULL. */
void tensor_release(slicerun_tensor **tensor);

/* collectives.c */

/* slicerun_gather, but only the first `rows` of the result. */
slicerun_error *collectives_gather_first(const slicerun_tensor *tensor, int64_t rows,
                                         slicerun_tensor **result);

/* shards.c */

slicerun_shape shards_shape(const slicerun_shape *whole, int ranks);

/* This rank's shard of an array that is the same on all. */
struct value shards_take(struct module *module, struct value whole);
/* This rank's shard of the sum of all ranks' arrays. */
struct value shards_sum(struct module *module, struct value whole);
/* The array again, with the sizes of `whole`. */
struct value shards_join(struct module *module, struct value shard, const slicerun_shape *whole);
