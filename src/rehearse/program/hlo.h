/* XLA's HloModuleProto, read and checked: every index in it is in range, and refers backwards. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/protobuf.h"

enum { HLO_MAX_AXES = 64 };

/* Opcodes, gathered by what they cost. */
enum hlo_op {
    HLO_OTHER,
    HLO_ADD,
    HLO_ALL_GATHER,
    HLO_ALL_REDUCE,
    HLO_ALL_TO_ALL,
    HLO_BARRIER,
    HLO_CALL,
    HLO_COMPARE,
    HLO_CONDITIONAL,
    HLO_CONSTANT,
    HLO_CONVERT,
    HLO_CONVOLUTION,
    HLO_CUSTOM_CALL,
    HLO_DEVICE_ID,
    HLO_DOT,
    HLO_DYNAMIC_SLICE,
    HLO_ELEMENTWISE,
    HLO_GATHER,
    HLO_GET_ELEMENT,
    HLO_IDENTITY,
    HLO_PAD,
    HLO_PARAMETER,
    HLO_PERMUTE,
    HLO_REARRANGE,
    HLO_REDUCE,
    HLO_REDUCE_SCATTER,
    HLO_SCATTER,
    HLO_SLICE,
    HLO_SORT,
    HLO_SUBTRACT,
    HLO_TUPLE,
    HLO_UPDATE_SLICE,
    HLO_WHILE,
};

struct hlo_array {
    const char *type; /* "bf16" */
    int bits;
    bool on_host;
    size_t axes;
    const int64_t *sizes;
    double elements;
    double bytes; /* with tile padding */
};

/* A tuple's arrays are listed flat. Its element `i` has those from starts[i] to starts[i + 1]. */
struct hlo_shape {
    struct hlo_array *arrays;
    size_t count;
    size_t *starts;
    size_t elements;
};

struct hlo_instruction {
    enum hlo_op op;
    struct hlo_shape shape;
    const struct hlo_instruction **operands;
    size_t operand_count;
    const struct hlo_computation **called;
    size_t called_count;
    uint64_t number;      /* of a parameter, or of the tuple's element that is taken */
    struct proto message; /* for the fields of hlo_attributes.h */
};

struct hlo_computation {
    struct hlo_instruction *instructions;
    size_t count;
    const struct hlo_instruction *root;
};

struct hlo_module {
    const char *name;
    const struct hlo_computation *entry;
    struct proto message;
};

/* The module points into `bytes`. */
int hlo_read(struct arena *arena, struct proto bytes, struct hlo_module *module, struct error *err);

/* The first array of an operand; an empty one if there is none. */
const struct hlo_array *hlo_operand(const struct hlo_instruction *instruction, size_t index);

/* "bf16[8,2048,4096]". */
const char *hlo_array_text(struct arena *arena, const struct hlo_array *array);

double hlo_unpadded_bytes(const struct hlo_array *array);

/* Equal for arrays of the same sizes, whatever their types. */
uint64_t hlo_sizes_hash(const struct hlo_array *array);
