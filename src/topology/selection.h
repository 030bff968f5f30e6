/* The part of a slice that a user asks for, and the smaller slice that it makes. */
#pragma once

#include "topology/layout.h"

/* What was not asked for is empty or 0. */
struct selection {
    struct numbers workers;
    struct numbers chips;
    struct numbers visible_chips; /* those that the slice has of its host; empty if all */
    int devices;
    int processes_per_host;
    int hosts; /* only with processes_per_host, which it multiplies */
};

/* How much of the slice a selection comes to. */
struct extent {
    int hosts;
    unsigned chips; /* as in struct part */
    bool is_one_device;
};

/* Refuses what no slice of this shape can give, and names the nearest that it can. */
int selection_measure(struct arena *arena, const struct shape *shape,
                      const struct selection *selection, struct extent *extent, struct error *err);

bool extent_is_whole(struct extent extent, const struct shape *shape);

/* Whether it matters where the hosts lie. */
bool extent_needs_layout(struct extent extent, const struct shape *shape);
