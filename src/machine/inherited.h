/* Weighs variables that a user, an image or an earlier job left against the slice that was found.
 */
#pragma once

#include "machine/facts.h"
#include "topology/slice.h"

/* Removes the facts that cannot be true of `real`, and returns them as "NAME=value". */
struct strings inherited_drop_contradictions(struct arena *arena, struct facts *facts,
                                             const struct slice *real);

/* Where the slice has fewer chips than its host, finds which they are. */
void inherited_find_chips(struct arena *arena, struct env env, struct slice *slice);

/* Warns if per-process variables, which a launch replaces, were meant to choose part of the slice.
 */
void inherited_check_process_bounds(struct arena *arena, struct env env, struct slice *slice);
