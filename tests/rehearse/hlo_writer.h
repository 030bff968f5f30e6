/* Writes small HloModuleProtos. Instructions and computations are named by their ids. */
#pragma once

#include "base/numbers.h"
#include "base/protobuf.h"
#include "support.h"

#include <stdlib.h>
#include <string.h>

#define IDS(...) ((struct numbers){(int[]){__VA_ARGS__}, COUNT_OF(((int[]){__VA_ARGS__}))})
#define NO_IDS ((struct numbers){0})
#define NOTHING ((struct proto){(const unsigned char *)"", 0})
#define JOIN(...) join((struct proto[]){__VA_ARGS__}, COUNT_OF(((struct proto[]){__VA_ARGS__})))
#define BF16(...) array_shape(16, IDS(__VA_ARGS__))
#define F32(...) array_shape(11, IDS(__VA_ARGS__))
#define S32 array_shape(4, NO_IDS)
#define PRED array_shape(1, NO_IDS)

static struct proto keep(const struct buf *bytes)
{
    char *copy = arena_strndup(test_arena, buf_text(bytes), bytes->size);
    return (struct proto){(const unsigned char *)copy, bytes->size};
}

static struct proto join(const struct proto *parts, size_t count)
{
    SCOPED_BUF out = {0};
    for (size_t i = 0; i < count; i++)
        buf_append(&out, parts[i].at, parts[i].left);
    return keep(&out);
}

static struct proto number(unsigned field, int value)
{
    SCOPED_BUF out = {0};
    proto_put_number(&out, field, value);
    return keep(&out);
}

static void put_fields(struct buf *out, unsigned field, struct proto contents)
{
    SCOPED_BUF copy = {0};
    buf_append(&copy, contents.at, contents.left);
    proto_put_message(out, field, &copy);
}

static struct proto message(unsigned field, struct proto contents)
{
    SCOPED_BUF out = {0};
    put_fields(&out, field, contents);
    return keep(&out);
}

static struct proto text(unsigned field, const char *words)
{
    return message(field, (struct proto){(const unsigned char *)words, strlen(words)});
}

static struct proto repeated(unsigned field, struct numbers values)
{
    SCOPED_BUF out = {0};
    for (size_t i = 0; i < values.count; i++)
        proto_put_number(&out, field, values.at[i]);
    return keep(&out);
}

static struct proto array_shape(int type, struct numbers sizes)
{
    return JOIN(number(2, type), repeated(3, sizes));
}

static struct {
    struct buf instructions;
    struct buf computations;
    struct proto *shapes;
    size_t count;
} written;

static int op(const char *opcode, struct proto shape, struct numbers operands, struct proto more)
{
    int id = (int)written.count++;
    written.shapes = arena_grow(test_arena, written.shapes, (size_t)id, sizeof shape);
    written.shapes[id] = shape;
    struct proto fields =
        JOIN(text(2, opcode), message(3, shape), number(35, id), repeated(36, operands), more);
    put_fields(&written.instructions, 2, fields);
    return id;
}

static int parameter(int index, struct proto shape)
{
    return op("parameter", shape, NO_IDS, number(9, index));
}

/* With the shape of its first operand. */
static int alike(const char *opcode, struct numbers operands, struct proto more)
{
    return op(opcode, written.shapes[operands.at[0]], operands, more);
}

static int constant(int value)
{
    return op("constant", S32, NO_IDS, message(8, number(4, value)));
}

static int tuple(struct numbers elements)
{
    struct proto shape = number(2, 13);
    for (size_t i = 0; i < elements.count; i++)
        shape = JOIN(shape, message(4, written.shapes[elements.at[i]]));
    return op("tuple", shape, elements, NOTHING);
}

static int element(int of, int index)
{
    struct proto rest = written.shapes[of];
    struct proto_field shape;
    for (int i = 0; i <= index; i++)
        assert_true(proto_take_next(&rest, 4, &shape));
    return op("get-tuple-element", shape.bytes, IDS(of), number(13, index));
}

static int dot(struct proto shape, int left, int right)
{
    return op("dot", shape, IDS(left, right), message(30, JOIN(number(1, 1), number(2, 0))));
}

/* Of the instructions since the last one. Its root is the last of them, and gives it its id. */
static int computation(void)
{
    int root = (int)written.count - 1;
    struct proto fields = JOIN(keep(&written.instructions), number(5, root), number(6, root));
    put_fields(&written.computations, 3, fields);
    buf_free(&written.instructions);
    return root;
}

static struct proto module(struct proto more)
{
    int entry = computation();
    struct proto whole = JOIN(text(1, "step"), keep(&written.computations), number(6, entry), more);
    buf_free(&written.computations);
    return whole;
}

static struct proto donating(int index)
{
    return message(18, message(1, number(1, index)));
}

/* The groups of `size` neighbours among `devices`. */
static struct proto groups(int size, int devices)
{
    return message(
        92, JOIN(number(1, devices / size), number(2, size), number(3, devices), number(4, 0)));
}
