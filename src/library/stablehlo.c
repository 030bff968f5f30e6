/* Operations are written in MLIR's generic form, which changes less between releases. */
#include "library/stablehlo.h"

#include <inttypes.h>
#include <string.h>

static struct value fresh(struct module *module, slicerun_shape shape)
{
    return (struct value){module->values++, shape};
}

struct value hlo_parameter(struct module *module, const slicerun_shape *shape, int output)
{
    struct value value = fresh(module, *shape);
    struct buf *out = &module->parameters;
    buf_printf(out, "%s%%v%d: %s", out->size ? ", " : "", value.number, shapes_text(shape).text);
    if (output != NOT_DONATED)
        buf_printf(out, " {tf.aliasing_output = %d : i32}", output);
    return value;
}

static void put_names(struct buf *out, const struct value *values, size_t count)
{
    buf_putc(out, '(');
    for (size_t i = 0; i < count; i++)
        buf_printf(out, "%s%%v%d", i ? ", " : "", values[i].number);
    buf_putc(out, ')');
}

static void put_types(struct buf *out, const struct value *values, size_t count)
{
    buf_putc(out, '(');
    for (size_t i = 0; i < count; i++)
        buf_printf(out, "%s%s", i ? ", " : "", shapes_text(&values[i].shape).text);
    buf_putc(out, ')');
}

void hlo_finish(struct module *module, const struct value *results, size_t count, struct buf *out)
{
    buf_printf(out, "module @slicerun {\nfunc.func @main(%s) -> ", buf_text(&module->parameters));
    put_types(out, results, count);
    buf_printf(out, " {\n%s\"func.return\"", buf_text(&module->body));
    put_names(out, results, count);
    buf_puts(out, " : ");
    put_types(out, results, count);
    buf_puts(out, " -> ()\n}\n}\n");
    out->failed |= module->parameters.failed || module->body.failed;
    buf_free(&module->parameters);
    buf_free(&module->body);
}

/* An operation is begun, given its region and attributes if it has any, and ended. */
static struct value begin(struct module *module, const char *name, const struct value *operands,
                          size_t count, slicerun_shape result)
{
    struct value value = fresh(module, result);
    buf_printf(&module->body, "%%v%d = \"stablehlo.%s\"", value.number, name);
    put_names(&module->body, operands, count);
    return value;
}

static struct value end(struct module *module, const struct value *operands, size_t count,
                        struct value result)
{
    buf_puts(&module->body, " : ");
    put_types(&module->body, operands, count);
    buf_printf(&module->body, " -> %s\n", shapes_text(&result.shape).text);
    return result;
}

struct value hlo_operation(struct module *module, const char *name, const struct value *operands,
                           size_t count, const char *attributes, slicerun_shape result)
{
    struct value value = begin(module, name, operands, count, result);
    if (*attributes)
        buf_printf(&module->body, " {%s}", attributes);
    return end(module, operands, count, value);
}

struct value hlo_unary(struct module *module, const char *name, struct value a)
{
    return hlo_operation(module, name, &a, 1, "", a.shape);
}

struct value hlo_binary(struct module *module, const char *name, struct value a, struct value b)
{
    return hlo_operation(module, name, (struct value[]){a, b}, 2, "", a.shape);
}

struct value hlo_compare(struct module *module, const char *direction, struct value a,
                         struct value b)
{
    struct value operands[] = {a, b};
    a.shape.dtype = SLICERUN_BOOL;
    struct value value = begin(module, "compare", operands, 2, a.shape);
    buf_printf(&module->body, " {comparison_direction = #stablehlo<comparison_direction %s>}",
               direction);
    return end(module, operands, 2, value);
}

struct value hlo_select(struct module *module, struct value condition, struct value a,
                        struct value b)
{
    return hlo_operation(module, "select", (struct value[]){condition, a, b}, 3, "", a.shape);
}

/* Floats are written as their bits, since printf's decimal point follows the caller's locale. */
struct value hlo_constant(struct module *module, double number, const slicerun_shape *shape)
{
    bool is_float = dtype_of(shape->dtype)->is_float;
    slicerun_shape written = *shape;
    written.dtype = is_float ? SLICERUN_F32 : SLICERUN_I32;
    float narrow = (float)number;
    uint32_t bits;
    memcpy(&bits, &narrow, sizeof bits);
    struct value value = begin(module, "constant", NULL, 0, written);
    if (is_float)
        buf_printf(&module->body, " {value = dense<0x%08" PRIX32 ">", bits);
    else
        buf_printf(&module->body, " {value = dense<%d>", (int)number);
    buf_printf(&module->body, " : %s}", shapes_text(&written).text);
    return hlo_convert(module, end(module, NULL, 0, value), shape->dtype);
}

struct value hlo_convert(struct module *module, struct value a, slicerun_dtype dtype)
{
    slicerun_shape shape = a.shape;
    shape.dtype = dtype;
    return dtype == a.shape.dtype ? a : hlo_operation(module, "convert", &a, 1, "", shape);
}

struct value hlo_reshape(struct module *module, struct value a, slicerun_shape shape)
{
    shape.dtype = a.shape.dtype;
    return shapes_equal(&a.shape, &shape) ? a : hlo_operation(module, "reshape", &a, 1, "", shape);
}

struct value hlo_rows(struct module *module, struct value a, int64_t begin_row, int64_t end_row)
{
    slicerun_shape shape = a.shape;
    shape.sizes[0] = end_row - begin_row;
    struct value value = begin(module, "slice", &a, 1, shape);
    struct buf *out = &module->body;
    buf_printf(out, " {start_indices = array<i64: %" PRId64, begin_row);
    for (int axis = 1; axis < shape.axes; axis++)
        buf_puts(out, ", 0");
    buf_printf(out, ">, limit_indices = array<i64: %" PRId64, end_row);
    for (int axis = 1; axis < shape.axes; axis++)
        buf_printf(out, ", %" PRId64, shape.sizes[axis]);
    buf_puts(out, ">, strides = array<i64: 1");
    for (int axis = 1; axis < shape.axes; axis++)
        buf_puts(out, ", 1");
    buf_puts(out, ">}");
    return end(module, &a, 1, value);
}

static void put_reducer(struct module *module, const char *reducer, slicerun_dtype dtype)
{
    slicerun_shape scalar = {.dtype = dtype};
    struct value a = fresh(module, scalar);
    struct value b = fresh(module, scalar);
    struct shape_text type = shapes_text(&scalar);
    buf_printf(&module->body, " ({\n^bb0(%%v%d: %s, %%v%d: %s):\n", a.number, type.text, b.number,
               type.text);
    struct value result = hlo_binary(module, reducer, a, b);
    buf_printf(&module->body, "\"stablehlo.return\"(%%v%d) : (%s) -> ()\n})", result.number,
               type.text);
}

struct value hlo_join(struct module *module, struct value a, struct value b)
{
    slicerun_shape shape = a.shape;
    shape.sizes[0] += b.shape.sizes[0];
    return hlo_operation(module, "concatenate", (struct value[]){a, b}, 2, "dimension = 0 : i64",
                         shape);
}

struct value hlo_sum(struct module *module, struct value a)
{
    slicerun_shape scalar = {.dtype = a.shape.dtype};
    struct value operands[] = {a, hlo_constant(module, 0, &scalar)};
    struct value value = begin(module, "reduce", operands, 2, scalar);
    put_reducer(module, "add", scalar.dtype);
    buf_puts(&module->body, " {dimensions = array<i64: 0>}");
    return end(module, operands, 2, value);
}

struct value hlo_fill(struct module *module, struct value scalar, slicerun_shape shape)
{
    shape.dtype = scalar.shape.dtype;
    return hlo_operation(module, "broadcast_in_dim", &scalar, 1,
                         "broadcast_dimensions = array<i64>", shape);
}

static struct value collective(struct module *module, const char *name, struct value a,
                               const char *reducer, const char *axis, slicerun_shape result)
{
    struct value value = begin(module, name, &a, 1, result);
    if (reducer)
        put_reducer(module, reducer, a.shape.dtype);
    buf_printf(&module->body, " {%sreplica_groups = dense<[[0", axis);
    for (int rank = 1; rank < module->ranks; rank++)
        buf_printf(&module->body, ", %d", rank);
    buf_printf(&module->body, "]]> : tensor<1x%dxi64>}", module->ranks);
    return end(module, &a, 1, value);
}

struct value hlo_all_reduce(struct module *module, struct value a, const char *reducer)
{
    return collective(module, "all_reduce", a, reducer, "", a.shape);
}

struct value hlo_reduce_scatter(struct module *module, struct value a, const char *reducer)
{
    slicerun_shape shape = a.shape;
    shape.sizes[0] /= module->ranks;
    return collective(module, "reduce_scatter", a, reducer, "scatter_dimension = 0 : i64, ", shape);
}

struct value hlo_all_gather(struct module *module, struct value a)
{
    slicerun_shape shape = a.shape;
    shape.sizes[0] *= module->ranks;
    return collective(module, "all_gather", a, NULL, "all_gather_dim = 0 : i64, ", shape);
}
