#include "library/xla_messages.h"

#include <stdlib.h>

enum wire_type { VARINT = 0, FIXED64 = 1, BYTES = 2, FIXED32 = 5 };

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

static void put_varint(struct buf *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        buf_putc(out, (char)(value | 0x80));
    buf_putc(out, (char)value);
}

static void put_number(struct buf *out, unsigned field, int64_t value)
{
    put_varint(out, field << 3 | VARINT);
    put_varint(out, (uint64_t)value);
}

static void put_message(struct buf *out, unsigned field, const struct buf *message)
{
    put_varint(out, field << 3 | BYTES);
    put_varint(out, message->size);
    buf_append(out, buf_text(message), message->size);
    out->failed |= message->failed;
}

void xla_write_options(struct buf *out, const int *ids, int count)
{
    SCOPED_BUF devices = {0};
    for (int i = 0; i < count; i++)
        put_number(&devices, DEVICES_IDS, ids[i]);
    SCOPED_BUF assignment = {0};
    put_number(&assignment, ASSIGNMENT_REPLICAS, count);
    put_number(&assignment, ASSIGNMENT_COMPUTATIONS, 1);
    put_message(&assignment, ASSIGNMENT_DEVICES, &devices);
    SCOPED_BUF build = {0};
    put_number(&build, BUILD_DEVICE_ORDINAL, -1);
    put_number(&build, BUILD_REPLICAS, count);
    put_number(&build, BUILD_PARTITIONS, 1);
    put_message(&build, BUILD_ASSIGNMENT, &assignment);
    put_message(out, OPTIONS_BUILD, &build);
}

/* What is left of a message. One that is damaged reads as if it ended there. */
struct reader {
    const unsigned char *at;
    size_t left;
};

struct field {
    uint64_t number;
    bool is_bytes;
    uint64_t value;
    struct reader bytes;
};

static bool take_varint(struct reader *reader, uint64_t *value)
{
    *value = 0;
    for (int shift = 0; reader->left > 0 && shift < 64; shift += 7) {
        reader->left--;
        *value |= (uint64_t)(*reader->at & 0x7f) << shift;
        if (*reader->at++ < 0x80)
            return true;
    }
    return false;
}

static bool take_field(struct reader *reader, struct field *field)
{
    uint64_t key;
    if (!take_varint(reader, &key))
        return false;
    *field = (struct field){.number = key >> 3, .is_bytes = (key & 7) == BYTES};
    uint64_t size = (key & 7) == FIXED64 ? 8 : (key & 7) == FIXED32 ? 4 : 0;
    if (size == 0 && !take_varint(reader, field->is_bytes ? &size : &field->value))
        return false;
    if (size > reader->left)
        return false;
    field->bytes = (struct reader){reader->at, size};
    *reader = (struct reader){reader->at + size, reader->left - size};
    return true;
}

/* Moves past the next field of that number. */
static bool take_next(struct reader *reader, unsigned number, struct field *field)
{
    while (take_field(reader, field)) {
        if (field->number == number)
            return true;
    }
    return false;
}

static struct field first(struct reader message, unsigned number)
{
    struct field field;
    return take_next(&message, number, &field) ? field : (struct field){0};
}

static size_t count_of(struct reader message, unsigned number)
{
    size_t count = 0;
    for (struct field field; take_next(&message, number, &field);)
        count++;
    return count;
}

static void add_axis(slicerun_shape *shape, uint64_t size)
{
    if (shape->axes >= 0 && shape->axes < SLICERUN_MAX_AXES)
        shape->sizes[shape->axes] = (int64_t)size;
    shape->axes++;
}

/* The size of such an axis is only its upper bound. */
static bool has_dynamic_axis(struct reader message)
{
    for (struct field field; take_next(&message, SHAPE_IS_DYNAMIC, &field);) {
        uint64_t is_dynamic = field.value;
        while (!is_dynamic && take_varint(&field.bytes, &is_dynamic))
            continue;
        if (is_dynamic)
            return true;
    }
    return false;
}

static slicerun_error *read_shape(struct reader message, slicerun_shape *shape)
{
    if (has_dynamic_axis(message))
        return errors_invalid("its shape is dynamic; export the program for fixed shapes");
    if (!dtype_by_xla(first(message, SHAPE_TYPE).value, &shape->dtype))
        return errors_create(SLICERUN_UNSUPPORTED, "it is not an array of a slicerun_dtype");
    for (struct field field; take_next(&message, SHAPE_SIZES, &field);) {
        if (!field.is_bytes)
            add_axis(shape, field.value);
        for (uint64_t size; take_varint(&field.bytes, &size);)
            add_axis(shape, size);
    }
    return shapes_check(shape);
}

static slicerun_error *read_shapes(struct reader message, unsigned number, const char *role,
                                   slicerun_shape *shapes, size_t count)
{
    struct field field;
    for (size_t i = 0; i < count && take_next(&message, number, &field); i++)
        TRY(errors_context(read_shape(field.bytes, &shapes[i]), "%s %zu", role, i));
    return NULL;
}

slicerun_error *xla_read_signature(const char *bytes, size_t size, struct signature *signature)
{
    struct reader module =
        first((struct reader){(const unsigned char *)bytes, size}, CONFIGURED_MODULE).bytes;
    struct reader program = first(module, MODULE_PROGRAM_SHAPE).bytes;
    struct reader result = first(program, PROGRAM_RESULT).bytes;
    if (result.left == 0)
        return errors_create(SLICERUN_UNSUPPORTED, "the plugin does not describe its programs");
    bool is_tuple = first(result, SHAPE_TYPE).value == TYPE_TUPLE;
    struct reader outputs = is_tuple ? result : program;
    unsigned output_field = is_tuple ? SHAPE_ELEMENTS : PROGRAM_RESULT;

    signature->inputs = count_of(program, PROGRAM_PARAMETERS);
    signature->outputs = count_of(outputs, output_field);
    signature->shapes = calloc(signature->inputs + signature->outputs + 1, sizeof(slicerun_shape));
    if (!signature->shapes)
        return errors_no_memory();
    TRY(read_shapes(program, PROGRAM_PARAMETERS, "input", signature->shapes, signature->inputs));
    return read_shapes(outputs, output_field, "output", signature->shapes + signature->inputs,
                       signature->outputs);
}
