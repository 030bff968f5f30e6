/* Collects what the ranks of `slicerun test` report, and writes it up. */
#pragma once

#include "base/arena.h"

enum { CHECK_COUNT = 6 };

struct check_result {
    int passes; /* ranks */
    double seconds;
    const char *detail;
    const char *failure; /* the first, or NULL */
};

struct check_results {
    struct arena *arena;
    const char *suite;
    int ranks; /* how many must pass each check */
    struct check_result checks[CHECK_COUNT];
};

/* Takes a "check NAME passed|failed SECONDS DETAIL" status line. `context` is the results. */
void check_results_add(void *context, const char *task, const char *line);

/* The first check that not every rank has passed takes the blame for a job that failed, or that
 * ended early. Returns whether all is well. */
bool check_results_conclude(struct check_results *results, int job_status);

void check_results_append_text(const struct check_results *results, struct buf *out);
void check_results_append_junit(const struct check_results *results, struct buf *out);
