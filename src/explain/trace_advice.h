/* What a trace's counts say about why a job is slow. */
#pragma once

#include "base/numbers.h"
#include "wire/trace_counts.h"

struct traced_rank {
    int rank;
    const struct trace_counts *counts; /* of its process, which may be another rank's too */
    const struct trace_loop *loop;
};

struct traced_ranks {
    struct traced_rank *at;
    size_t count;
};

enum trace_symptom {
    SYMPTOM_RECOMPILES = 1 << 0,
    SYMPTOM_WAITS = 1 << 1,
    SYMPTOM_FULL_HBM = 1 << 2,
    SYMPTOM_SMALL_PROGRAMS = 1 << 3,
};

void traced_ranks_push(struct arena *arena, struct traced_ranks *ranks, struct traced_rank rank);

/* Adds the ranks of one process: none before its client is open, one for each device where it
 * drives them separately, and otherwise one. `own_rank` is the launcher's number for it, or -1. */
void traced_ranks_add(struct arena *arena, struct traced_ranks *ranks,
                      const struct trace_counts *counts, int own_rank);

/* "0-2,5", cut short beyond `width` characters. */
const char *traced_ranks_format(struct arena *arena, struct traced_ranks ranks, size_t width);

unsigned trace_symptoms(const struct traced_rank *rank);

/* One paragraph for each symptom that any rank has; none for a healthy job. */
struct strings trace_advise(struct arena *arena, struct traced_ranks ranks);

/* trace_table.c */

enum { TRACE_TABLE_MAX_ROWS = 8 };

/* Ranks with the same steps and symptoms share a row; if that makes too many, those with the same
 * symptoms do. A cell gives the range of its row. Each line is indented and begins with "\n". */
const char *trace_table(struct arena *arena, struct traced_ranks ranks);
