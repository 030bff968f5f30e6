/* Each collective is a small StableHLO program; how the data moves is the plugin's business. */
#include "library/tensor.h"

#include "library/program_cache.h"
#include "library/stablehlo.h"

#include <inttypes.h>
#include <stdio.h>

static struct value start(struct module *module, const slicerun_tensor *tensor)
{
    *module = (struct module){.ranks = tensor->accelerator->device_count};
    return hlo_parameter(module, &tensor->shape, NOT_DONATED);
}

static slicerun_error *run(struct module *module, struct value value, const slicerun_tensor *tensor,
                           slicerun_tensor **result)
{
    SCOPED_BUF code = {0};
    hlo_finish(module, &value, 1, &code);
    return program_cache_apply(&code, tensor, result);
}

static slicerun_error *check_reduction(const slicerun_tensor *tensor, slicerun_reduction how)
{
    if (how < SLICERUN_SUM || how > SLICERUN_MIN)
        return errors_invalid("%d is no slicerun_reduction", (int)how);
    if (how == SLICERUN_MEAN && !dtype_of(tensor->shape.dtype)->is_float)
        return errors_invalid("a %s has no mean; take its sum", shapes_text(&tensor->shape).text);
    if (how == SLICERUN_SUM && tensor->shape.dtype == SLICERUN_BOOL)
        return errors_invalid("booleans have no sum; their maximum says whether any is true");
    return NULL;
}

/* StableHLO's collectives refuse an axis of size 0, and there is nothing to move. */
static slicerun_error *resize_empty(const slicerun_tensor *tensor, int64_t rows,
                                    slicerun_tensor **result)
{
    slicerun_shape shape = tensor->shape;
    shape.sizes[0] = rows;
    return slicerun_tensor_create(tensor->accelerator, &shape, NULL, 0, result);
}

typedef struct value reducing(struct module *module, struct value a, const char *reducer);

static slicerun_error *reduce_by(reducing *reduce, const slicerun_tensor *tensor,
                                 slicerun_reduction how, slicerun_tensor **result)
{
    struct module module;
    struct value value = start(&module, tensor);
    /* A narrow float cannot count the ranks of a large slice. */
    if (how <= SLICERUN_MEAN && dtype_of(value.shape.dtype)->is_float &&
        value.shape.dtype != SLICERUN_F64)
        value = hlo_convert(&module, value, SLICERUN_F32);
    value = reduce(&module, value,
                   how == SLICERUN_MAX   ? "maximum"
                   : how == SLICERUN_MIN ? "minimum"
                                         : "add");
    if (how == SLICERUN_MEAN)
        value =
            hlo_binary(&module, "divide", value, hlo_constant(&module, module.ranks, &value.shape));
    return run(&module, hlo_convert(&module, value, tensor->shape.dtype), tensor, result);
}

slicerun_error *slicerun_reduce(const slicerun_tensor *tensor, slicerun_reduction how,
                                slicerun_tensor **result)
{
    REQUIRE(result);
    *result = NULL;
    REQUIRE(tensor);
    TRY(check_reduction(tensor, how));
    return reduce_by(hlo_all_reduce, tensor, how, result);
}

/* The TPU's compiler has no reduce-scatter for the extremes of 64-bit integers. */
static struct value reduce_then_slice(struct module *module, struct value a, const char *reducer)
{
    const slicerun_shape index = {.dtype = SLICERUN_U32};
    slicerun_shape part = a.shape;
    part.sizes[0] /= module->ranks;
    int64_t count = shapes_elements(&part);
    struct value by_rank = hlo_reshape(module, hlo_all_reduce(module, a, reducer),
                                       (slicerun_shape){part.dtype, 2, {module->ranks, count}});
    struct value rank = hlo_operation(module, "replica_id", NULL, 0, "", index);
    struct value operands[] = {by_rank, rank, hlo_constant(module, 0, &index)};
    char sizes[64];
    snprintf(sizes, sizeof sizes, "slice_sizes = array<i64: 1, %" PRId64 ">", count);
    slicerun_shape row = {part.dtype, 2, {1, count}};
    return hlo_reshape(module, hlo_operation(module, "dynamic_slice", operands, 3, sizes, row),
                       part);
}

slicerun_error *slicerun_reduce_scatter(const slicerun_tensor *tensor, slicerun_reduction how,
                                        slicerun_tensor **result)
{
    REQUIRE(result);
    *result = NULL;
    REQUIRE(tensor);
    int ranks = tensor->accelerator->device_count;
    if (tensor->shape.axes == 0 || tensor->shape.sizes[0] % ranks != 0) {
        return errors_invalid("the first axis of a %s cannot be shared among %d ranks",
                              shapes_text(&tensor->shape).text, ranks);
    }
    TRY(check_reduction(tensor, how));
    if (shapes_elements(&tensor->shape) == 0)
        return resize_empty(tensor, tensor->shape.sizes[0] / ranks, result);
    bool is_wide = tensor->shape.dtype == SLICERUN_I64 || tensor->shape.dtype == SLICERUN_U64;
    return reduce_by(is_wide && how != SLICERUN_SUM ? reduce_then_slice : hlo_reduce_scatter,
                     tensor, how, result);
}

static int64_t gathered_rows(const slicerun_tensor *tensor)
{
    return (tensor->shape.axes ? tensor->shape.sizes[0] : 1) * tensor->accelerator->device_count;
}

slicerun_error *collectives_gather_first(const slicerun_tensor *tensor, int64_t rows,
                                         slicerun_tensor **result)
{
    if (shapes_elements(&tensor->shape) == 0)
        return resize_empty(tensor, rows, result);
    struct module module;
    struct value value = start(&module, tensor);
    if (value.shape.axes == 0)
        value = hlo_reshape(&module, value, (slicerun_shape){value.shape.dtype, 1, {1}});
    value = hlo_all_gather(&module, value);
    if (rows < gathered_rows(tensor))
        value = hlo_rows(&module, value, 0, rows);
    return run(&module, value, tensor, result);
}

slicerun_error *slicerun_gather(const slicerun_tensor *tensor, slicerun_tensor **result)
{
    REQUIRE(result);
    *result = NULL;
    REQUIRE(tensor);
    return collectives_gather_first(tensor, gathered_rows(tensor), result);
}

static struct value bitcast(struct module *module, struct value value, slicerun_dtype dtype)
{
    slicerun_shape shape = value.shape;
    shape.dtype = dtype;
    return hlo_operation(module, "bitcast_convert", &value, 1, "", shape);
}

/* The others add zeros. Floats travel as integers, so that -0 and NaNs arrive unchanged. */
slicerun_error *slicerun_broadcast(const slicerun_tensor *tensor, int from_rank,
                                   slicerun_tensor **result)
{
    REQUIRE(result);
    *result = NULL;
    REQUIRE(tensor);
    if (from_rank < 0 || from_rank >= tensor->accelerator->device_count) {
        return errors_invalid("the job has %d rank(s), and so none numbered %d",
                              tensor->accelerator->device_count, from_rank);
    }
    const struct dtype *dtype = dtype_of(tensor->shape.dtype);
    struct module module;
    struct value value = start(&module, tensor);
    if (dtype->is_float) {
        value = bitcast(&module, value,
                        dtype->bytes == 2   ? SLICERUN_U16
                        : dtype->bytes == 4 ? SLICERUN_U32
                                            : SLICERUN_U64);
    }
    slicerun_shape rank_shape = {.dtype = SLICERUN_U32};
    struct value rank = hlo_operation(&module, "replica_id", NULL, 0, "", rank_shape);
    struct value is_source =
        hlo_compare(&module, "EQ", rank, hlo_constant(&module, from_rank, &rank_shape));
    value = hlo_select(&module, is_source, value, hlo_constant(&module, 0, &value.shape));
    value = hlo_all_reduce(&module, value, value.shape.dtype == SLICERUN_BOOL ? "maximum" : "add");
    if (dtype->is_float)
        value = bitcast(&module, value, tensor->shape.dtype);
    return run(&module, value, tensor, result);
}

slicerun_error *slicerun_wait_for_everyone(slicerun_accelerator *accelerator)
{
    REQUIRE(accelerator);
    const int32_t one = 1;
    SCOPED_TENSOR present = NULL;
    SCOPED_TENSOR count = NULL;
    TRY(slicerun_tensor_create(accelerator, &(slicerun_shape){.dtype = SLICERUN_I32}, &one,
                               sizeof one, &present));
    TRY(slicerun_reduce(present, SLICERUN_SUM, &count));
    return slicerun_tensor_wait(count);
}
