/* Where each host of a pod lies, and which sets of hosts are cabled as a smaller pod.
 *
 * Such a block is a box that tiles the grid of hosts, at a multiple of its own size. */
#pragma once

#include "base/error.h"
#include "base/numbers.h"
#include "topology/shape.h"

struct layout {
    struct bounds grid;
    int *worker_at; /* by position in the grid, x fastest */
};

struct block {
    struct bounds size;
    struct numbers workers; /* x fastest, which is their task order */
};

/* The layout that worker ids suggest, which only a probe can confirm. */
struct layout layout_in_worker_order(struct arena *arena, const struct shape *shape);

/* `corners` has, for each worker, the lowest coordinates of its chips. */
int layout_from_corners(struct arena *arena, const struct shape *shape,
                        const struct bounds *corners, struct layout *layout, struct error *err);

/* Whether some block has this many hosts. It does not depend on where they lie. */
bool layout_has_block_of(const struct shape *shape, int hosts);

/* The block that has `worker` and, where the grid allows, the usual shape of a pod of its size.
 * layout_has_block_of must hold. */
struct block layout_block_around(struct arena *arena, const struct shape *shape,
                                 const struct layout *layout, int worker, int hosts);

/* Fails, naming the most similar blocks, unless `workers` is one. */
int layout_find_block(struct arena *arena, const struct layout *layout, struct numbers workers,
                      struct block *block, struct error *err);
