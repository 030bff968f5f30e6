/* Collects what the ranks of `slicerun test` report, and writes it up. */
#pragma once

#include "base/arena.h"
#include "cli/command.h"

enum { CHECK_COUNT = 6 };

struct check_result {
    int passes;           /* ranks */
    struct strings tasks; /* that they are in */
    double seconds;
    const char *detail;
    const char *failure; /* the first, or NULL */
};

/* In GFLOP/s, as the native speed check reports them. */
struct check_speeds {
    double least;
    double most;
    const char *slowest;
};

struct check_results {
    struct arena *arena;
    bool is_native;
    const char *suite;
    int ranks; /* how many must pass each check */
    struct check_result checks[CHECK_COUNT];
    struct check_speeds speeds;
};

/* Takes a "check NAME passed|failed SECONDS DETAIL" status line. `context` is the results. */
void check_results_add(void *context, const char *task, const char *line);

/* The first check that not every rank has passed takes the blame for a job that failed, or that
 * ended early. Returns whether all is well. */
bool check_results_conclude(struct check_results *results, int job_status);

void check_results_append_text(const struct check_results *results, struct buf *out);
void check_results_append_junit(const struct check_results *results, struct buf *out);

/* test_report.c */

/* Fills in the values of --framework that the hosts can serve. Returns -1 if they cannot say. */
typedef int framework_finder(const struct invocation *call, struct strings *frameworks,
                             struct error *err);

/* Returns the exit status, or -1. */
int test_report(const struct invocation *call, framework_finder *find_frameworks,
                struct error *err);
