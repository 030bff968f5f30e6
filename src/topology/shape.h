/* The shape of a slice: a box of hosts, each holding a box of chips. */
#pragma once

#include "base/error.h"
#include "topology/bounds.h"
#include "topology/generation.h"

struct shape {
    const struct generation *generation;
    struct bounds hosts;
    struct bounds chips_per_host;
};

struct type_name {
    char text[32];
};

/* Reads an accelerator type ("v4-32", "v5e-8") or a generation with a grid ("v5p-4x4x8"). */
int shape_parse(const char *type, struct shape *shape, struct error *err);

/* The default shape with this many chips; false if there is none. */
bool shape_for_chips(const struct generation *generation, int chips, struct shape *shape);

/* Eight chips of v5e or v6e come as one host or as two, under the same type. Changes nothing unless
 * the shape comes with that many hosts. */
void shape_spread_over(struct shape *shape, size_t hosts);

/* The accelerator type, spelled as the metadata server does. */
struct type_name shape_type(const struct shape *shape);

struct bounds shape_chip_grid(const struct shape *shape);
int shape_hosts(const struct shape *shape);
int shape_chips(const struct shape *shape);
int shape_devices(const struct shape *shape);
int shape_nodes_per_host(const struct shape *shape);

/* "4x4" or "2x2x4". */
struct bounds_text shape_topology(const struct shape *shape);

/* Which axes close into a ring, as "true,true,false"; NULL where that is not published. */
const char *shape_wrap(const struct shape *shape);
