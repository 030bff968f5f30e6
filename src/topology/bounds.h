/* A box of chips, hosts or processes, or a position in one. */
#pragma once

#include <stdbool.h>

/* The fourth axis counts cores. Only tpu7x process bounds use it. */
enum { AXIS_X, AXIS_Y, AXIS_Z, AXIS_CORE, AXIS_COUNT };

struct bounds {
    int at[AXIS_COUNT];
};

struct bounds_text {
    char text[48];
};

#define BOUNDS(x, y, z) ((struct bounds){{(x), (y), (z), 1}})

/* Reads "2,2,1", "2,2,1,2", "4x4" or "4x4x8". Missing axes are 1. */
bool bounds_parse(const char *text, struct bounds *bounds);

/* "2,2,1", as libtpu's variables have it; the core axis appears only when it exceeds 1. */
struct bounds_text bounds_format(struct bounds bounds);

/* "4x4" or "4x4x8". */
struct bounds_text bounds_format_topology(struct bounds bounds, int axes);

int bounds_volume(struct bounds bounds);
bool bounds_equal(struct bounds a, struct bounds b);
struct bounds bounds_multiply(struct bounds a, struct bounds b);

/* False unless `part` tiles `whole` exactly. */
bool bounds_divide(struct bounds whole, struct bounds part, struct bounds *quotient);

/* Position number `index` of the box, counting with x fastest, and back. */
struct bounds bounds_position(struct bounds bounds, int index);
int bounds_index(struct bounds bounds, struct bounds position);
