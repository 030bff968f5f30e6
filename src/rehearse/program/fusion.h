/* Which arrays a TPU's compiler would store. The rest are computed inside their users. */
#pragma once

#include "rehearse/program/graph.h"

/* Also does the block's loops, and turns an all-reduce that is only sliced into a reduce-scatter.
 */
void fusion_apply(struct arena *arena, struct block *block);
