#include "rehearse/program/hlo.h"

#include "base/hash.h"
#include "base/tiles.h"

#include <stdlib.h>

enum {
    MODULE_NAME = 1,
    MODULE_COMPUTATIONS = 3,
    MODULE_ENTRY_ID = 6,
    COMPUTATION_INSTRUCTIONS = 2,
    COMPUTATION_ID = 5,
    COMPUTATION_ROOT_ID = 6,
    INSTRUCTION_OPCODE = 2,
    INSTRUCTION_SHAPE = 3,
    INSTRUCTION_PARAMETER = 9,
    INSTRUCTION_TUPLE_INDEX = 13,
    INSTRUCTION_ID = 35,
    INSTRUCTION_OPERANDS = 36,
    INSTRUCTION_CALLED = 38,
    SHAPE_TYPE = 2,
    SHAPE_SIZES = 3,
    SHAPE_ELEMENTS = 4,
    SHAPE_LAYOUT = 5,
    LAYOUT_MEMORY_SPACE = 8,

    TYPE_TUPLE = 13,
    HOST_MEMORY_SPACE = 5,
    MAX_TUPLE_DEPTH = 32,
};

static const double MAX_ELEMENTS = 0x1p62;

/* By XLA's PrimitiveType. */
static const struct {
    const char *name;
    int bits;
} TYPES[] = {
    [1] = {"pred", 8},    [2] = {"s8", 8},    [3] = {"s16", 16},   [4] = {"s32", 32},
    [5] = {"s64", 64},    [6] = {"u8", 8},    [7] = {"u16", 16},   [8] = {"u32", 32},
    [9] = {"u64", 64},    [10] = {"f16", 16}, [11] = {"f32", 32},  [12] = {"f64", 64},
    [14] = {"opaque", 0}, [15] = {"c64", 64}, [16] = {"bf16", 16}, [17] = {"token", 0},
    [18] = {"c128", 128}, [21] = {"s4", 4},   [22] = {"u4", 4},    [26] = {"s2", 2},
    [27] = {"u2", 2},     [30] = {"s1", 1},   [31] = {"u1", 1},    [32] = {"f4", 4},
};

/* In the order of strcmp. */
static const struct opcode {
    const char *name;
    enum hlo_op op;
} OPCODES[] = {
    {"abs", HLO_ELEMENTWISE},
    {"acos", HLO_ELEMENTWISE},
    {"acosh", HLO_ELEMENTWISE},
    {"add", HLO_ADD},
    {"add-dependency", HLO_IDENTITY},
    {"all-gather", HLO_ALL_GATHER},
    {"all-reduce", HLO_ALL_REDUCE},
    {"all-to-all", HLO_ALL_TO_ALL},
    {"and", HLO_ELEMENTWISE},
    {"asin", HLO_ELEMENTWISE},
    {"asinh", HLO_ELEMENTWISE},
    {"atan2", HLO_ELEMENTWISE},
    {"atanh", HLO_ELEMENTWISE},
    {"bitcast", HLO_IDENTITY},
    {"bitcast-convert", HLO_REARRANGE},
    {"broadcast", HLO_REARRANGE},
    {"call", HLO_CALL},
    {"cbrt", HLO_ELEMENTWISE},
    {"ceil", HLO_ELEMENTWISE},
    {"clamp", HLO_ELEMENTWISE},
    {"collective-broadcast", HLO_ALL_GATHER},
    {"collective-permute", HLO_PERMUTE},
    {"compare", HLO_COMPARE},
    {"complex", HLO_ELEMENTWISE},
    {"concatenate", HLO_REARRANGE},
    {"conditional", HLO_CONDITIONAL},
    {"constant", HLO_CONSTANT},
    {"convert", HLO_CONVERT},
    {"convolution", HLO_CONVOLUTION},
    {"copy", HLO_IDENTITY},
    {"cosh", HLO_ELEMENTWISE},
    {"cosine", HLO_ELEMENTWISE},
    {"count-leading-zeros", HLO_ELEMENTWISE},
    {"custom-call", HLO_CUSTOM_CALL},
    {"divide", HLO_ELEMENTWISE},
    {"domain", HLO_IDENTITY},
    {"dot", HLO_DOT},
    {"dynamic-reshape", HLO_IDENTITY},
    {"dynamic-slice", HLO_DYNAMIC_SLICE},
    {"dynamic-update-slice", HLO_UPDATE_SLICE},
    {"erf", HLO_ELEMENTWISE},
    {"exponential", HLO_ELEMENTWISE},
    {"exponential-minus-one", HLO_ELEMENTWISE},
    {"floor", HLO_ELEMENTWISE},
    {"fusion", HLO_CALL},
    {"gather", HLO_GATHER},
    {"get-tuple-element", HLO_GET_ELEMENT},
    {"imag", HLO_ELEMENTWISE},
    {"iota", HLO_REARRANGE},
    {"is-finite", HLO_ELEMENTWISE},
    {"log", HLO_ELEMENTWISE},
    {"log-plus-one", HLO_ELEMENTWISE},
    {"logistic", HLO_ELEMENTWISE},
    {"map", HLO_ELEMENTWISE},
    {"maximum", HLO_ELEMENTWISE},
    {"minimum", HLO_ELEMENTWISE},
    {"multiply", HLO_ELEMENTWISE},
    {"negate", HLO_ELEMENTWISE},
    {"not", HLO_ELEMENTWISE},
    {"opt-barrier", HLO_BARRIER},
    {"or", HLO_ELEMENTWISE},
    {"pad", HLO_PAD},
    {"parameter", HLO_PARAMETER},
    {"partition-id", HLO_DEVICE_ID},
    {"popcnt", HLO_ELEMENTWISE},
    {"power", HLO_ELEMENTWISE},
    {"ragged-all-to-all", HLO_ALL_TO_ALL},
    {"ragged-dot", HLO_DOT},
    {"real", HLO_ELEMENTWISE},
    {"reduce", HLO_REDUCE},
    {"reduce-precision", HLO_ELEMENTWISE},
    {"reduce-scatter", HLO_REDUCE_SCATTER},
    {"reduce-window", HLO_REDUCE},
    {"remainder", HLO_ELEMENTWISE},
    {"replica-id", HLO_DEVICE_ID},
    {"reshape", HLO_IDENTITY},
    {"reverse", HLO_REARRANGE},
    {"round-nearest-afz", HLO_ELEMENTWISE},
    {"round-nearest-even", HLO_ELEMENTWISE},
    {"rsqrt", HLO_ELEMENTWISE},
    {"scaled-dot", HLO_DOT},
    {"scatter", HLO_SCATTER},
    {"select", HLO_ELEMENTWISE},
    {"set-dimension-size", HLO_IDENTITY},
    {"shift-left", HLO_ELEMENTWISE},
    {"shift-right-arithmetic", HLO_ELEMENTWISE},
    {"shift-right-logical", HLO_ELEMENTWISE},
    {"sign", HLO_ELEMENTWISE},
    {"sine", HLO_ELEMENTWISE},
    {"sinh", HLO_ELEMENTWISE},
    {"slice", HLO_SLICE},
    {"sort", HLO_SORT},
    {"sqrt", HLO_ELEMENTWISE},
    {"stochastic-convert", HLO_ELEMENTWISE},
    {"subtract", HLO_SUBTRACT},
    {"tan", HLO_ELEMENTWISE},
    {"tanh", HLO_ELEMENTWISE},
    {"topk", HLO_SORT},
    {"transpose", HLO_REARRANGE},
    {"tuple", HLO_TUPLE},
    {"while", HLO_WHILE},
    {"xor", HLO_ELEMENTWISE},
};

static int compare_opcode(const void *key, const void *row)
{
    const struct proto *text = key;
    const char *name = ((const struct opcode *)row)->name;
    size_t length = strlen(name);
    int order = memcmp(text->at, name, text->left < length ? text->left : length);
    return order ? order : (text->left > length) - (text->left < length);
}

static enum hlo_op op_of(struct proto opcode)
{
    const struct opcode *row =
        bsearch(&opcode, OPCODES, COUNT_OF(OPCODES), sizeof *OPCODES, compare_opcode);
    return row ? row->op : HLO_OTHER;
}

/* Finds an instruction or a computation by its id, among those read so far. */
struct directory {
    struct entry {
        uint32_t id;
        const void *item;
    } *entries;
    size_t mask;
};

static struct directory directory_create(struct arena *arena, size_t count)
{
    size_t size = 4;
    while (size < 2 * count)
        size *= 2;
    return (struct directory){arena_array(arena, size, sizeof(struct entry)), size - 1};
}

/* Some releases put the computation's id in the upper half of an instruction's. */
static struct entry *directory_slot(struct directory directory, uint64_t full_id)
{
    uint32_t id = (uint32_t)full_id;
    size_t slot = hash_bytes(HASH_START, &id, sizeof id) & directory.mask;
    while (directory.entries[slot].item && directory.entries[slot].id != id)
        slot = (slot + 1) & directory.mask;
    directory.entries[slot].id = id;
    return &directory.entries[slot];
}

struct reader {
    struct arena *arena;
    struct directory computations;
    struct directory instructions;
    struct error *err;
};

static int read_array(struct reader *reader, struct proto message, struct hlo_array *array)
{
    uint64_t type = proto_first(message, SHAPE_TYPE).value;
    bool is_listed = type < COUNT_OF(TYPES) && TYPES[type].name;
    uint64_t listed[HLO_MAX_AXES];
    size_t axes = proto_list(message, SHAPE_SIZES, listed, HLO_MAX_AXES);
    if (axes > HLO_MAX_AXES)
        return error_set(reader->err, "an array has more than %d axes", HLO_MAX_AXES);
    int64_t *sizes = axes ? arena_array(reader->arena, axes, sizeof *sizes) : NULL;
    struct proto layout = proto_first(message, SHAPE_LAYOUT).bytes;
    *array = (struct hlo_array){
        .type = is_listed ? TYPES[type].name : "f8", /* XLA keeps adding kinds of these */
        .bits = is_listed ? TYPES[type].bits : 8,
        .on_host = proto_first(layout, LAYOUT_MEMORY_SPACE).value == HOST_MEMORY_SPACE,
        .axes = axes,
        .sizes = sizes,
        .elements = 1,
    };
    for (size_t i = 0; i < axes; i++) {
        sizes[i] = (int64_t)listed[i];
        array->elements *= (double)listed[i];
        if (sizes[i] < 0 || array->elements > MAX_ELEMENTS)
            return error_set(reader->err, "an array has an impossible size");
    }
    array->bytes = tiled_bytes(sizes, axes, array->bits);
    return 0;
}

static int read_shape(struct reader *reader, struct proto message, int depth,
                      struct hlo_shape *shape)
{
    if (proto_first(message, SHAPE_TYPE).value != TYPE_TUPLE) {
        shape->arrays =
            depth ? arena_grow(reader->arena, shape->arrays, shape->count, sizeof *shape->arrays)
                  : arena_array(reader->arena, 1, sizeof *shape->arrays);
        return read_array(reader, message, &shape->arrays[shape->count++]);
    }
    if (depth == MAX_TUPLE_DEPTH)
        return error_set(reader->err, "tuples are nested more than %d deep", MAX_TUPLE_DEPTH);
    if (depth == 0)
        shape->starts = arena_array(reader->arena, proto_count(message, SHAPE_ELEMENTS) + 1,
                                    sizeof *shape->starts);
    for (struct proto_field element; proto_take_next(&message, SHAPE_ELEMENTS, &element);) {
        if (read_shape(reader, element.bytes, depth + 1, shape) < 0)
            return -1;
        if (depth == 0)
            shape->starts[++shape->elements] = shape->count;
    }
    return 0;
}

/* NULL if an id is not in the directory. */
static const void **read_references(struct reader *reader, struct proto message, unsigned number,
                                    struct directory directory, size_t *count)
{
    static const void *none[1];
    *count = proto_list(message, number, NULL, 0);
    const void **items = *count ? arena_array(reader->arena, *count, sizeof *items) : none;
    struct proto_numbers ids = PROTO_NUMBERS(message, number);
    uint64_t id;
    for (size_t i = 0; i < *count && proto_take_number(&ids, &id); i++) {
        items[i] = directory_slot(directory, id)->item;
        if (!items[i])
            return NULL;
    }
    return items;
}

static int read_instruction(struct reader *reader, struct proto message,
                            struct hlo_instruction *instruction)
{
    struct proto opcode = {0};
    struct proto shape = {0};
    uint64_t id = 0;
    instruction->message = message;
    struct proto rest = message;
    for (struct proto_field field; proto_take(&rest, &field);) {
        if (field.number == INSTRUCTION_OPCODE)
            opcode = field.bytes;
        else if (field.number == INSTRUCTION_SHAPE)
            shape = field.bytes;
        else if (field.number == INSTRUCTION_ID)
            id = field.value;
        else if (field.number == INSTRUCTION_PARAMETER || field.number == INSTRUCTION_TUPLE_INDEX)
            instruction->number = field.value;
    }
    if (rest.left || !opcode.left || !shape.left)
        return error_set(reader->err, "an instruction is damaged");
    instruction->op = op_of(opcode);
    instruction->operands = (const struct hlo_instruction **)read_references(
        reader, message, INSTRUCTION_OPERANDS, reader->instructions, &instruction->operand_count);
    instruction->called = (const struct hlo_computation **)read_references(
        reader, message, INSTRUCTION_CALLED, reader->computations, &instruction->called_count);
    if (!instruction->operands || !instruction->called)
        return error_set(reader->err, "an instruction uses what does not come before it");
    directory_slot(reader->instructions, id)->item = instruction;
    return read_shape(reader, shape, 0, &instruction->shape);
}

static int read_computation(struct reader *reader, struct proto message)
{
    SCOPED_ARENA scratch = {0};
    size_t count = proto_count(message, COMPUTATION_INSTRUCTIONS);
    struct hlo_computation *computation = arena_array(reader->arena, 1, sizeof *computation);
    computation->instructions = arena_array(reader->arena, count, sizeof(struct hlo_instruction));
    reader->instructions = directory_create(&scratch, count);
    struct proto rest = message;
    for (struct proto_field field; proto_take_next(&rest, COMPUTATION_INSTRUCTIONS, &field);) {
        if (read_instruction(reader, field.bytes,
                             &computation->instructions[computation->count++]) < 0)
            return -1;
    }
    uint64_t root_id = proto_first(message, COMPUTATION_ROOT_ID).value;
    computation->root = directory_slot(reader->instructions, root_id)->item;
    if (rest.left || !computation->root)
        return error_set(reader->err, "a computation is damaged");
    uint64_t id = proto_first(message, COMPUTATION_ID).value;
    directory_slot(reader->computations, id)->item = computation;
    return 0;
}

int hlo_read(struct arena *arena, struct proto bytes, struct hlo_module *module, struct error *err)
{
    struct reader reader = {
        .arena = arena,
        .computations = directory_create(arena, proto_count(bytes, MODULE_COMPUTATIONS)),
        .err = err,
    };
    struct proto rest = bytes;
    for (struct proto_field field; proto_take_next(&rest, MODULE_COMPUTATIONS, &field);) {
        if (read_computation(&reader, field.bytes) < 0)
            return -1;
    }
    struct proto name = proto_first(bytes, MODULE_NAME).bytes;
    uint64_t entry_id = proto_first(bytes, MODULE_ENTRY_ID).value;
    *module = (struct hlo_module){
        .name = name.left ? arena_strndup(arena, (const char *)name.at, name.left) : "a program",
        .entry = directory_slot(reader.computations, entry_id)->item,
        .message = bytes,
    };
    if (rest.left || !module->entry)
        return error_set(err, "it is cut short, or is not an XLA module");
    return 0;
}

const struct hlo_array *hlo_operand(const struct hlo_instruction *instruction, size_t index)
{
    static const struct hlo_array NONE = {.type = "token"};
    bool exists = index < instruction->operand_count && instruction->operands[index]->shape.count;
    return exists ? instruction->operands[index]->shape.arrays : &NONE;
}

const char *hlo_array_text(struct arena *arena, const struct hlo_array *array)
{
    SCOPED_BUF sizes = {0};
    for (size_t i = 0; i < array->axes; i++)
        buf_printf(&sizes, "%s%lld", i ? "," : "", (long long)array->sizes[i]);
    return arena_printf(arena, "%s[%s]", array->type, buf_text(&sizes));
}

double hlo_unpadded_bytes(const struct hlo_array *array)
{
    return array->elements * array->bits / 8;
}

uint64_t hlo_sizes_hash(const struct hlo_array *array)
{
    uint64_t sum = 0; /* so that a transpose is equal too */
    for (size_t i = 0; i < array->axes; i++)
        sum += hash_bytes(HASH_START, &array->sizes[i], sizeof *array->sizes);
    return sum;
}
