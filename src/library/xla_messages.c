#include "library/xla_messages.h"

#include "base/protobuf.h"

#include <stdlib.h>

enum {
    OPTIONS_BUILD = 3,
    BUILD_DEVICE_ORDINAL = 1,
    BUILD_REPLICAS = 4,
    BUILD_PARTITIONS = 5,
    BUILD_ASSIGNMENT = 9,
    ASSIGNMENT_REPLICAS = 1,
    ASSIGNMENT_COMPUTATIONS = 2,
    ASSIGNMENT_DEVICES = 3,
    DEVICES_IDS = 1,

    CONFIGURED_MODULE = 1,
    MODULE_PROGRAM_SHAPE = 4,
    PROGRAM_PARAMETERS = 1,
    PROGRAM_RESULT = 2,
    SHAPE_TYPE = 2,
    SHAPE_SIZES = 3,
    SHAPE_ELEMENTS = 4,
    SHAPE_IS_DYNAMIC = 6,
    TYPE_TUPLE = 13,
};

void xla_write_options(struct buf *out, const int *ids, int count)
{
    SCOPED_BUF devices = {0};
    for (int i = 0; i < count; i++)
        proto_put_number(&devices, DEVICES_IDS, ids[i]);
    SCOPED_BUF assignment = {0};
    proto_put_number(&assignment, ASSIGNMENT_REPLICAS, count);
    proto_put_number(&assignment, ASSIGNMENT_COMPUTATIONS, 1);
    proto_put_message(&assignment, ASSIGNMENT_DEVICES, &devices);
    SCOPED_BUF build = {0};
    proto_put_number(&build, BUILD_DEVICE_ORDINAL, -1);
    proto_put_number(&build, BUILD_REPLICAS, count);
    proto_put_number(&build, BUILD_PARTITIONS, 1);
    proto_put_message(&build, BUILD_ASSIGNMENT, &assignment);
    proto_put_message(out, OPTIONS_BUILD, &build);
}

static void add_axis(slicerun_shape *shape, uint64_t size)
{
    if (shape->axes >= 0 && shape->axes < SLICERUN_MAX_AXES)
        shape->sizes[shape->axes] = (int64_t)size;
    shape->axes++;
}

/* The size of such an axis is only its upper bound. */
static bool has_dynamic_axis(struct proto message)
{
    struct proto_numbers axes = PROTO_NUMBERS(message, SHAPE_IS_DYNAMIC);
    for (uint64_t is_dynamic; proto_take_number(&axes, &is_dynamic);) {
        if (is_dynamic)
            return true;
    }
    return false;
}

static slicerun_error *read_shape(struct proto message, slicerun_shape *shape)
{
    if (has_dynamic_axis(message))
        return errors_invalid("its shape is dynamic; export the program for fixed shapes");
    if (!dtype_by_xla(proto_first(message, SHAPE_TYPE).value, &shape->dtype))
        return errors_create(SLICERUN_UNSUPPORTED, "it is not an array of a slicerun_dtype");
    struct proto_numbers sizes = PROTO_NUMBERS(message, SHAPE_SIZES);
    for (uint64_t size; proto_take_number(&sizes, &size);)
        add_axis(shape, size);
    return shapes_check(shape);
}

static slicerun_error *read_shapes(struct proto message, unsigned number, const char *role,
                                   slicerun_shape *shapes, size_t count)
{
    struct proto_field field;
    for (size_t i = 0; i < count && proto_take_next(&message, number, &field); i++)
        TRY(errors_context(read_shape(field.bytes, &shapes[i]), "%s %zu", role, i));
    return NULL;
}

slicerun_error *xla_read_signature(const char *bytes, size_t size, struct signature *signature)
{
    struct proto module =
        proto_first((struct proto){(const unsigned char *)bytes, size}, CONFIGURED_MODULE).bytes;
    struct proto program = proto_first(module, MODULE_PROGRAM_SHAPE).bytes;
    struct proto result = proto_first(program, PROGRAM_RESULT).bytes;
    if (result.left == 0)
        return errors_create(SLICERUN_UNSUPPORTED, "the plugin does not describe its programs");
    bool is_tuple = proto_first(result, SHAPE_TYPE).value == TYPE_TUPLE;
    struct proto outputs = is_tuple ? result : program;
    unsigned output_field = is_tuple ? SHAPE_ELEMENTS : PROGRAM_RESULT;

    signature->inputs = proto_count(program, PROGRAM_PARAMETERS);
    signature->outputs = proto_count(outputs, output_field);
    signature->shapes = calloc(signature->inputs + signature->outputs + 1, sizeof(slicerun_shape));
    if (!signature->shapes)
        return errors_no_memory();
    TRY(read_shapes(program, PROGRAM_PARAMETERS, "input", signature->shapes, signature->inputs));
    return read_shapes(outputs, output_field, "output", signature->shapes + signature->inputs,
                       signature->outputs);
}
