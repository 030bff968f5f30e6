/* A rank's shard of an array: the array is flattened, padded with zeros, and cut in equal parts. */
#pragma once

#include "library/stablehlo.h"

slicerun_shape shards_shape(const slicerun_shape *whole, int ranks);

/* This rank's shard of an array that is the same on all. */
struct value shards_take(struct module *module, struct value whole);
/* This rank's shard of the sum of all ranks' arrays. */
struct value shards_sum(struct module *module, struct value whole);
/* The array again, with the sizes of `whole`. */
struct value shards_join(struct module *module, struct value shard, const slicerun_shape *whole);
