/* A trace's counts as a table that stays short on a pod. */
#pragma once

#include "explain/trace_advice.h"

enum { TRACE_TABLE_MAX_ROWS = 8 };

/* Ranks with the same steps and symptoms share a row; if that makes too many, those with the same
 * symptoms do. A cell gives the range of its row. Each line is indented and begins with "\n". */
const char *trace_table(struct arena *arena, struct traced_ranks ranks);
