/* How much HBM a scheduled block takes at its fullest. */
#pragma once

#include "rehearse/program/graph.h"

/* A TPU's compiler that is short of memory makes some arrays again, rather than keep them. */
enum recomputation {
    RECOMPUTE_NOTHING,
    RECOMPUTE_CHEAP,    /* elementwise results and gathered weights */
    RECOMPUTE_PRODUCTS, /* and matrix products, wherever that frees memory */
};

struct memory_model {
    enum recomputation recomputation;
    /* The HBM that a temporary takes for each of its bytes: a loop's buffer, another that stays for
     * much of the program, and one that comes and goes. */
    double carried_scale;
    double lasting_scale;
    double passing_scale;
};

#define AS_COUNTED(recomputation) ((struct memory_model){(recomputation), 1, 1, 1})

struct node_list {
    const struct node **at;
    size_t count;
};

/* The bytes beyond the block's inputs. The arrays that take them are added to `live`, in `arena`,
 * unless it is NULL. */
double lifetimes_peak(const struct block *block, struct memory_model model, struct arena *arena,
                      struct node_list *live);
