/* What only some instructions say. A field that is missing or makes no sense reads as harmless. */
#pragma once

#include "rehearse/program/hlo.h"

/* The first device's partners in a collective. */
struct hlo_group {
    double size;    /* 0 for all the devices */
    double last;    /* the highest of their numbers */
    double devices; /* in all the groups, or 0 */
};

struct hlo_group hlo_group(const struct hlo_instruction *collective);

struct hlo_sharding {
    bool is_known;
    double pieces;  /* 1 for an array that each device has whole */
    double devices; /* or 0 */
};

/* Of each of the instruction's arrays. */
struct hlo_sharding *hlo_shardings(struct arena *arena, const struct hlo_instruction *instruction);

/* An argument that the program may overwrite. */
struct hlo_donation {
    uint64_t parameter;
    uint64_t element; /* if that is a tuple */
};

struct hlo_donation *hlo_donations(struct arena *arena, const struct hlo_module *module,
                                   size_t *count);

enum hlo_custom {
    CUSTOM_UNKNOWN,
    CUSTOM_KERNEL,
    CUSTOM_MARKER, /* returns its operand */
    CUSTOM_EMPTY,  /* returns memory that nothing has written */
    CUSTOM_TO_HOST,
    CUSTOM_TO_DEVICE,
};

enum hlo_custom hlo_custom(const struct hlo_instruction *call);
const char *hlo_custom_target(struct arena *arena, const struct hlo_instruction *call);
bool hlo_overwrites_operand(const struct hlo_instruction *call);

/* The number after `key` in the instruction's JSON configuration, or -1. */
double hlo_configured(const struct hlo_module *module, const struct hlo_instruction *instruction,
                      const char *key);

bool hlo_integer(const struct hlo_instruction *constant, double *value);

/* "LT", "GE" and so on. */
bool hlo_compares(const struct hlo_instruction *compare, const char *direction);

/* A dot or a convolution, as `batch` products of [rows, depth] by [depth, columns]. */
struct hlo_product {
    double batch;
    double rows;
    double depth;
    double columns;
    int passes; /* through the matrix unit, which multiplies in bfloat16 */
};

struct hlo_product hlo_product(const struct hlo_instruction *product);
