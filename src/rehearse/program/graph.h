/* A program as arrays and what makes each. Calls are inlined; tuples, copies and reshapes are gone.
 */
#pragma once

#include "base/numbers.h"
#include "rehearse/program/hlo_attributes.h"

enum node_kind {
    NODE_INPUT, /* of the program, or of a loop's body */
    NODE_FUSIBLE,
    NODE_SLICE, /* fusible, and reads only a part of its first operand */
    NODE_VIEW,  /* its first operand, once its second has run */
    NODE_GATE,  /* an optimization barrier */
    NODE_LOOP,
    NODE_CARRY,  /* the buffer in which a loop keeps a value */
    NODE_UPDATE, /* changes a part of its first operand, in place */
    NODE_GATHER,
    NODE_REDUCE,
    NODE_PRODUCT,
    NODE_KERNEL,
    NODE_COLLECTIVE,
    NODE_TRANSFER, /* to or from the host's memory */
    NODE_OTHER,
};

/* A stored array that a node reads, itself or through the nodes that are fused into it. */
struct source {
    int node;
    double share; /* of the array */
};

struct node {
    enum node_kind kind;
    enum hlo_op op;
    const struct hlo_instruction *instruction;
    const struct hlo_array *array;
    double bytes; /* in HBM, if it is stored */
    const int *operands;
    size_t operand_count;
    struct block *body;

    bool is_sibling; /* a later result of an operation, whose first result bears its cost */
    bool is_weight;  /* only a rearrangement of the program's arguments */
    bool is_kept;    /* an input that may not be overwritten */
    bool is_result;
    bool is_by_device; /* an integer that depends on the device's number */
    bool is_constant;
    bool on_host;
    double constant;
    struct hlo_sharding sharding; /* of the program's inputs */

    /* Set by fusion.h. */
    int users;
    bool is_stored;
    struct source *sources;
    size_t source_count;
    double vector_work; /* operations on elements, with those of the fused nodes */
};

/* Operands come before their users. */
struct block {
    struct node *nodes;
    size_t count;
    struct numbers results;
    double trips;
    bool has_unknown_trips;
    struct numbers order; /* of the stored nodes; set by schedule.h */
};

/* A conditional is taken as its dearest branch. */
struct block *graph_build(struct arena *arena, const struct hlo_module *module, struct error *err);
