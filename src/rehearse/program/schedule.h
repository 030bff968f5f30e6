/* The order in which a block's stored arrays are made. */
#pragma once

#include "rehearse/program/graph.h"

/* Like the compiler, it tries several orders and keeps the one that takes least memory. It also
 * does the block's loops. */
void schedule_choose(struct arena *arena, struct block *block);
