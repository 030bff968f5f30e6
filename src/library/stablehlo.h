/* Writes a StableHLO module as text, one operation at a time. Start from
 * `struct module module = {.ranks = N}`. Running out of memory marks the finished text as failed.
 */
#pragma once

#include "base/buf.h"
#include "library/shapes.h"

struct module {
    int ranks; /* which its collectives span */
    int values;
    struct buf parameters;
    struct buf body;
};

struct value {
    int number;
    slicerun_shape shape;
};

enum { NOT_DONATED = -1 };

/* `output` is the result that may take over its memory. */
struct value hlo_parameter(struct module *module, const slicerun_shape *shape, int output);

/* Appends the module's text, and frees the module. */
void hlo_finish(struct module *module, const struct value *results, size_t count, struct buf *out);

/* The operation stablehlo.NAME. `attributes` is the text between its braces, or "". */
struct value hlo_operation(struct module *module, const char *name, const struct value *operands,
                           size_t count, const char *attributes, slicerun_shape result);

/* Element by element, such as "sqrt" and "add". */
struct value hlo_unary(struct module *module, const char *name, struct value a);
struct value hlo_binary(struct module *module, const char *name, struct value a, struct value b);

/* `direction` is "EQ", "LT" and so on. */
struct value hlo_compare(struct module *module, const char *direction, struct value a,
                         struct value b);
struct value hlo_select(struct module *module, struct value condition, struct value a,
                        struct value b);

/* An array full of one number, which is rounded to the shape's dtype. */
struct value hlo_constant(struct module *module, double number, const slicerun_shape *shape);
struct value hlo_convert(struct module *module, struct value a, slicerun_dtype dtype);
struct value hlo_reshape(struct module *module, struct value a, slicerun_shape shape);

/* Rows `begin` to `end` of the first axis. */
struct value hlo_rows(struct module *module, struct value a, int64_t begin, int64_t end);

/* Two vectors, end to end. */
struct value hlo_join(struct module *module, struct value a, struct value b);
/* The sum of a vector's elements. */
struct value hlo_sum(struct module *module, struct value a);
/* An array full of a scalar, with the sizes of `shape`. */
struct value hlo_fill(struct module *module, struct value scalar, slicerun_shape shape);

/* `reducer` is "add", "maximum" or "minimum". The last two work along the first axis. */
struct value hlo_all_reduce(struct module *module, struct value a, const char *reducer);
struct value hlo_reduce_scatter(struct module *module, struct value a, const char *reducer);
struct value hlo_all_gather(struct module *module, struct value a);
