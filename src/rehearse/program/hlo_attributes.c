#include "rehearse/program/hlo_attributes.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MODULE_ALIASES = 8,
    MODULE_DONORS = 18,
    MODULE_PAYLOADS = 22,
    ALIASES_ENTRIES = 1,
    ALIAS_PARAMETER = 2,
    DONOR_PARAMETER = 1,

    INSTRUCTION_LITERAL = 8,
    INSTRUCTION_WINDOW = 15,
    INSTRUCTION_CONVOLUTION = 16,
    INSTRUCTION_TARGET = 28,
    INSTRUCTION_DOT = 30,
    INSTRUCTION_SHARDING = 40,
    INSTRUCTION_CONFIG = 43,
    INSTRUCTION_GROUPS = 49,
    INSTRUCTION_PRECISION = 51,
    INSTRUCTION_PAIRS = 52,
    INSTRUCTION_DIRECTION = 63,
    INSTRUCTION_ATTRIBUTES = 68,
    INSTRUCTION_ALIASING = 74,
    INSTRUCTION_GROUP_LIST = 87,
    INSTRUCTION_RAGGED_DOT = 90,
    INSTRUCTION_IOTA_GROUPS = 92,
    INSTRUCTION_MESH_GROUPS = 93,
    INSTRUCTION_CONFIG_PAYLOAD = 99,
    PAYLOAD_VALUE = 1,
    PAYLOAD_ID = 2,

    LIST_GROUPS = 1,
    GROUP_IDS = 1,
    IOTA_GROUP_COUNT = 1,
    IOTA_GROUP_SIZE = 2,
    IOTA_SIZES = 3,
    IOTA_ORDER = 4,
    GROUPS_MESH = 1,
    GROUPS_AXES = 2,
    MESH_AXES = 1,
    MESH_AXIS_SIZE = 2,
    AXIS_INDEX = 1,
    AXIS_PART = 2,
    PART_BEFORE = 1,
    PART_SIZE = 2,

    SHARDING_TYPE = 1,
    SHARDING_TILES = 3,
    SHARDING_ELEMENTS = 5,
    SHARDING_NAMED = 14,
    SHARDING_REPLICATED = 0,
    SHARDING_TILED = 3,

    LITERAL_S32 = 4,
    LITERAL_U64 = 7,
    DOT_LEFT_CONTRACTING = 1,
    DOT_LEFT_BATCH = 3,
    RAGGED_DOT = 1,
    RAGGED_GROUP_AXES = 3,
    CONVOLUTION_KERNEL_OUTPUT = 4,
    WINDOW_AXES = 1,
    WINDOW_BASE_DILATION = 6,
    PRECISION_OPERANDS = 1,
};

static double number(struct proto message, unsigned field)
{
    return (double)proto_first(message, field).value;
}

static struct hlo_group listed_group(struct proto message, unsigned field)
{
    struct hlo_group group = {0};
    struct proto_numbers ids = PROTO_NUMBERS(proto_first(message, field).bytes, GROUP_IDS);
    for (uint64_t id; proto_take_number(&ids, &id); group.size++)
        group.last = fmax(group.last, (double)id);
    group.devices = group.size * (double)proto_count(message, field);
    return group;
}

/* The devices are counted off, reshaped, transposed, and cut into groups. */
static struct hlo_group iota_group(struct proto iota)
{
    uint64_t sizes[HLO_MAX_AXES];
    uint64_t order[HLO_MAX_AXES];
    size_t axes = proto_list(iota, IOTA_SIZES, sizes, HLO_MAX_AXES);
    struct hlo_group group = {.size = number(iota, IOTA_GROUP_SIZE)};
    group.devices = group.size * number(iota, IOTA_GROUP_COUNT);
    if (axes > HLO_MAX_AXES || proto_list(iota, IOTA_ORDER, order, HLO_MAX_AXES) != axes)
        return group;
    uint64_t rest = proto_first(iota, IOTA_GROUP_SIZE).value - 1;
    for (size_t i = axes; i-- > 0;) {
        if (order[i] >= axes || sizes[order[i]] == 0)
            break;
        double stride = 1;
        for (size_t after = order[i] + 1; after < axes; after++)
            stride *= (double)sizes[after];
        group.last += stride * (double)(rest % sizes[order[i]]);
        rest /= sizes[order[i]];
    }
    return group;
}

static struct hlo_group mesh_group(struct proto groups)
{
    double before[HLO_MAX_AXES + 1] = {1}; /* the product of the axes before each */
    size_t axes = 0;
    struct proto mesh = proto_first(groups, GROUPS_MESH).bytes;
    struct proto_field axis;
    for (; axes < HLO_MAX_AXES && proto_take_next(&mesh, MESH_AXES, &axis); axes++)
        before[axes + 1] = before[axes] * fmax(1, number(axis.bytes, MESH_AXIS_SIZE));
    struct hlo_group group = {.size = 1, .devices = before[axes]};
    while (proto_take_next(&groups, GROUPS_AXES, &axis)) {
        uint64_t index = proto_first(axis.bytes, AXIS_INDEX).value;
        if (index >= axes)
            continue;
        struct proto part = proto_first(axis.bytes, AXIS_PART).bytes;
        double size = part.left ? number(part, PART_SIZE) : before[index + 1] / before[index];
        double outer = before[index] * fmax(1, number(part, PART_BEFORE)) * fmax(1, size);
        group.size *= size;
        group.last += (size - 1) * group.devices / outer;
    }
    return group;
}

struct hlo_group hlo_group(const struct hlo_instruction *collective)
{
    struct proto message = collective->message;
    if (collective->op == HLO_PERMUTE)
        return (struct hlo_group){2, 1, (double)proto_count(message, INSTRUCTION_PAIRS)};
    struct proto rest = message;
    for (struct proto_field field; proto_take(&rest, &field);) {
        if (field.number == INSTRUCTION_IOTA_GROUPS)
            return iota_group(field.bytes);
        if (field.number == INSTRUCTION_MESH_GROUPS)
            return mesh_group(field.bytes);
        if (field.number == INSTRUCTION_GROUP_LIST)
            return listed_group(field.bytes, LIST_GROUPS);
    }
    return listed_group(message, INSTRUCTION_GROUPS);
}

static struct hlo_sharding read_sharding(struct proto_field field, size_t axes)
{
    uint64_t type = proto_first(field.bytes, SHARDING_TYPE).value;
    struct hlo_sharding sharding = {
        .is_known = field.is_bytes && (type == SHARDING_REPLICATED || type == SHARDING_TILED) &&
                    !proto_first(field.bytes, SHARDING_NAMED).is_bytes,
        .pieces = 1,
    };
    struct proto_numbers tiles = PROTO_NUMBERS(field.bytes, SHARDING_TILES);
    uint64_t count;
    for (size_t axis = 0; proto_take_number(&tiles, &count); axis++) {
        sharding.pieces *= axis < axes ? (double)count : 1;
        sharding.devices = fmax(1, sharding.devices) * (double)count;
    }
    return sharding;
}

struct hlo_sharding *hlo_shardings(struct arena *arena, const struct hlo_instruction *instruction)
{
    const struct hlo_shape *shape = &instruction->shape;
    struct hlo_sharding *shardings = arena_array(arena, shape->count, sizeof *shardings);
    struct proto_field field = proto_first(instruction->message, INSTRUCTION_SHARDING);
    struct proto elements = field.bytes;
    for (size_t i = 0; i < shape->count; i++) {
        if (shape->starts && !proto_take_next(&elements, SHARDING_ELEMENTS, &field))
            break;
        shardings[i] = read_sharding(field, shape->arrays[i].axes);
    }
    return shardings;
}

struct hlo_donation *hlo_donations(struct arena *arena, const struct hlo_module *module,
                                   size_t *count)
{
    /* In both lists, the index within a tuple is the field after the parameter's number. */
    static const unsigned LISTS[][2] = {{MODULE_ALIASES, ALIAS_PARAMETER},
                                        {MODULE_DONORS, DONOR_PARAMETER}};
    struct hlo_donation *donations = NULL;
    *count = 0;
    for (size_t i = 0; i < COUNT_OF(LISTS); i++) {
        struct proto entries = proto_first(module->message, LISTS[i][0]).bytes;
        for (struct proto_field entry; proto_take_next(&entries, ALIASES_ENTRIES, &entry);) {
            struct hlo_donation donation = {proto_first(entry.bytes, LISTS[i][1]).value, 0};
            proto_list(entry.bytes, LISTS[i][1] + 1, &donation.element, 1);
            donations = arena_grow(arena, donations, *count, sizeof donation);
            donations[(*count)++] = donation;
        }
    }
    return donations;
}

static const unsigned char *find(struct proto bytes, const char *text)
{
    return bytes.left ? memmem(bytes.at, bytes.left, text, strlen(text)) : NULL;
}

enum hlo_custom hlo_custom(const struct hlo_instruction *call)
{
    static const struct {
        const char *target;
        enum hlo_custom kind;
    } TARGETS[] = {
        {"tpu_custom_call", CUSTOM_KERNEL},      {"Sharding", CUSTOM_MARKER},
        {"LayoutConstraint", CUSTOM_MARKER},     {"SPMDFullToShardShape", CUSTOM_MARKER},
        {"SPMDShardToFullShape", CUSTOM_MARKER}, {"AllocateBuffer", CUSTOM_EMPTY},
        {"MoveToHost", CUSTOM_TO_HOST},          {"MoveToDevice", CUSTOM_TO_DEVICE},
    };
    struct proto target = proto_first(call->message, INSTRUCTION_TARGET).bytes;
    for (size_t i = 0; i < COUNT_OF(TARGETS); i++) {
        if (proto_is_text(target, TARGETS[i].target))
            return TARGETS[i].kind;
    }
    if (!proto_is_text(target, "annotate_device_placement"))
        return CUSTOM_UNKNOWN;
    struct proto attributes = proto_first(call->message, INSTRUCTION_ATTRIBUTES).bytes;
    return find(attributes, "pinned_host") ? CUSTOM_TO_HOST : CUSTOM_TO_DEVICE;
}

const char *hlo_custom_target(struct arena *arena, const struct hlo_instruction *call)
{
    struct proto target = proto_first(call->message, INSTRUCTION_TARGET).bytes;
    return target.left ? arena_strndup(arena, (const char *)target.at, target.left) : "";
}

bool hlo_overwrites_operand(const struct hlo_instruction *call)
{
    return proto_first(call->message, INSTRUCTION_ALIASING).is_bytes;
}

static struct proto configuration(const struct hlo_module *module,
                                  const struct hlo_instruction *instruction)
{
    struct proto_field payload = proto_first(instruction->message, INSTRUCTION_CONFIG_PAYLOAD);
    if (!payload.is_bytes)
        return proto_first(instruction->message, INSTRUCTION_CONFIG).bytes;
    struct proto_field field = proto_first(payload.bytes, PAYLOAD_VALUE);
    if (field.is_bytes)
        return field.bytes;
    uint64_t id = proto_first(payload.bytes, PAYLOAD_ID).value;
    struct proto rest = module->message;
    while (proto_take_next(&rest, MODULE_PAYLOADS, &field)) {
        if (id-- == 0)
            return field.bytes;
    }
    return (struct proto){0};
}

double hlo_configured(const struct hlo_module *module, const struct hlo_instruction *instruction,
                      const char *key)
{
    struct proto json = configuration(module, instruction);
    char text[64];
    snprintf(text, sizeof text, "\"%s\"", key);
    const unsigned char *found = find(json, text);
    if (!found)
        return -1;
    size_t left = json.left - (size_t)(found - json.at);
    snprintf(text, sizeof text, "%.*s", (int)(left < sizeof text ? left : sizeof text), found);
    const char *digits = strpbrk(text, "0123456789");
    return digits ? fmin(strtod(digits, NULL), 0x1p80) : -1;
}

bool hlo_integer(const struct hlo_instruction *constant, double *value)
{
    struct proto literal = proto_first(constant->message, INSTRUCTION_LITERAL).bytes;
    for (unsigned field = LITERAL_S32; field <= LITERAL_U64; field++) {
        uint64_t bits;
        if (proto_list(literal, field, &bits, 1) == 1) {
            *value = (double)(int64_t)bits;
            return true;
        }
    }
    return false;
}

bool hlo_compares(const struct hlo_instruction *compare, const char *direction)
{
    return proto_is_text(proto_first(compare->message, INSTRUCTION_DIRECTION).bytes, direction);
}

static double size_at(const struct hlo_array *array, uint64_t axis)
{
    return axis < array->axes ? fmax(1, (double)array->sizes[axis]) : 1;
}

static double size_of_axes(const struct hlo_array *array, struct proto message, unsigned field)
{
    double size = 1;
    struct proto_numbers axes = PROTO_NUMBERS(message, field);
    for (uint64_t axis; proto_take_number(&axes, &axis);)
        size *= size_at(array, axis);
    return fmin(size, fmax(1, array->elements));
}

static struct hlo_product dot_product(const struct hlo_instruction *dot)
{
    const struct hlo_array *left = hlo_operand(dot, 0);
    const struct hlo_array *right = hlo_operand(dot, 1);
    struct proto ragged = proto_first(dot->message, INSTRUCTION_RAGGED_DOT).bytes;
    struct proto axes = ragged.left ? proto_first(ragged, RAGGED_DOT).bytes
                                    : proto_first(dot->message, INSTRUCTION_DOT).bytes;
    double batch = size_of_axes(left, axes, DOT_LEFT_BATCH);
    double depth = size_of_axes(left, axes, DOT_LEFT_CONTRACTING);
    double groups = size_of_axes(right, ragged, RAGGED_GROUP_AXES); /* a row meets only one */
    return (struct hlo_product){batch, left->elements / (batch * depth), depth,
                                right->elements / (batch * depth * groups), 1};
}

static struct hlo_product convolution_product(const struct hlo_instruction *convolution)
{
    const struct hlo_array *kernel = hlo_operand(convolution, 1);
    struct proto axes = proto_first(convolution->message, INSTRUCTION_CONVOLUTION).bytes;
    double features = size_at(kernel, proto_first(axes, CONVOLUTION_KERNEL_OUTPUT).value);
    double outputs = convolution->shape.count ? convolution->shape.arrays->elements : 0;
    /* The zeros that dilation puts between the inputs are not multiplied. */
    struct proto window = proto_first(convolution->message, INSTRUCTION_WINDOW).bytes;
    for (struct proto_field axis; proto_take_next(&window, WINDOW_AXES, &axis);)
        outputs /= fmax(1, number(axis.bytes, WINDOW_BASE_DILATION));
    return (struct hlo_product){1, outputs / features, kernel->elements / features, features, 1};
}

struct hlo_product hlo_product(const struct hlo_instruction *product)
{
    static const int PASSES[] = {1, 3, 6}; /* for the precisions default, high and highest */
    struct hlo_product sizes =
        product->op == HLO_DOT ? dot_product(product) : convolution_product(product);
    uint64_t precision = 0;
    proto_list(proto_first(product->message, INSTRUCTION_PRECISION).bytes, PRECISION_OPERANDS,
               &precision, 1);
    if (hlo_operand(product, 0)->bits >= 32 && precision < COUNT_OF(PASSES))
        sizes.passes = PASSES[precision];
    return sizes;
}
