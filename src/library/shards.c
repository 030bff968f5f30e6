/* A rank's shard of an array: the array is flattened, padded with zeros, and cut in equal parts. */
#include "library/tensor.h"

static slicerun_shape vector_of(slicerun_dtype dtype, int64_t length)
{
    return (slicerun_shape){.dtype = dtype, .axes = 1, .sizes = {length}};
}

slicerun_shape shards_shape(const slicerun_shape *whole, int ranks)
{
    return vector_of(whole->dtype, (shapes_elements(whole) + ranks - 1) / ranks);
}

static struct value padded(struct module *module, struct value whole)
{
    int64_t elements = shapes_elements(&whole.shape);
    int64_t missing = shards_shape(&whole.shape, module->ranks).sizes[0] * module->ranks - elements;
    struct value flat = hlo_reshape(module, whole, vector_of(whole.shape.dtype, elements));
    if (missing == 0)
        return flat;
    slicerun_shape padding = vector_of(whole.shape.dtype, missing);
    return hlo_join(module, flat, hlo_constant(module, 0, &padding));
}

/* It takes a row of a table, since an offset into the vector might not fit 32 bits. */
struct value shards_take(struct module *module, struct value whole)
{
    slicerun_shape shard = shards_shape(&whole.shape, module->ranks);
    slicerun_shape table = {shard.dtype, 2, {module->ranks, shard.sizes[0]}};
    slicerun_shape row = {shard.dtype, 2, {1, shard.sizes[0]}};
    slicerun_shape index = {.dtype = SLICERUN_U32};
    struct value operands[3];
    operands[0] = hlo_reshape(module, padded(module, whole), table);
    operands[1] = hlo_operation(module, "replica_id", NULL, 0, "", index);
    operands[2] = hlo_constant(module, 0, &index);
    SCOPED_BUF sizes = {0};
    buf_printf(&sizes, "slice_sizes = array<i64: 1, %lld>", (long long)shard.sizes[0]);
    module->body.failed |= sizes.failed;
    return hlo_reshape(
        module, hlo_operation(module, "dynamic_slice", operands, 3, buf_text(&sizes), row), shard);
}

struct value shards_sum(struct module *module, struct value whole)
{
    return hlo_reduce_scatter(module, padded(module, whole), "add");
}

struct value shards_join(struct module *module, struct value shard, const slicerun_shape *whole)
{
    struct value flat = hlo_all_gather(module, shard);
    return hlo_reshape(module, hlo_rows(module, flat, 0, shapes_elements(whole)), *whole);
}
