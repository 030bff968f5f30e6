/* The smaller slice that a selection makes. The planner treats it as it does any other. */
#pragma once

#include "topology/selection.h"
#include "topology/slice.h"

/* With no `workers`, the part has this machine, or else worker 0. `layout` is read only if the
 * extent needs it. */
int part_cut(struct arena *arena, const struct slice *whole, struct numbers workers,
             struct extent extent, const struct layout *layout, struct slice *part,
             struct error *err);

/* What the user should know about a part that upstream does not support; else NULL. */
const char *part_caveat(const struct slice *part);

/* "chips 2-3 of worker 1 of a v4-32", with `adjective` before the type. A whole slice is its type.
 */
const char *part_describe(struct arena *arena, const struct slice *part, const char *adjective);

/* Any of the hosts, for work that needs no cables between them. */
struct slice part_of_hosts(struct arena *arena, const struct slice *whole, struct numbers workers);
