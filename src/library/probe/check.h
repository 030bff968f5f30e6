/* The checks of `slicerun test --native`. They use only the library's public calls. */
#pragma once

#include "base/buf.h"
#include "base/compiler.h"
#include "slicerun/slicerun.h"

#include <stdbool.h>

struct check {
    const char *plugin;
    int expected_devices;
    slicerun_accelerator *accelerator; /* once the first check has passed */
    struct buf detail;                 /* what the current check saw, or why it failed */
};

/* Runs them all, up to the first that fails, and reports each to the launcher. */
bool check_all(const char *plugin, int expected_devices);

bool check_devices(struct check *check);
bool check_arithmetic(struct check *check);
bool check_speed(struct check *check);
bool check_barrier(struct check *check);
bool check_collectives(struct check *check);
bool check_all_reduce(struct check *check);

/* Both return whether the check may go on. The first destroys the error, which may be NULL. */
bool check_call(struct check *check, slicerun_error *error);
bool check_fail(struct check *check, const char *format, ...) PRINTF_LIKE(2);

/* An element of a rank's array of floats. */
typedef float check_formula(int rank, int ranks, size_t index);

bool check_send(struct check *check, slicerun_shape shape, check_formula *formula,
                slicerun_tensor **tensor);

/* Every local device must have exactly these `count` elements. */
bool check_expect(struct check *check, const char *what, const slicerun_tensor *tensor,
                  size_t count, check_formula *formula);

double check_now(void); /* in seconds */

/* It sorts them. */
double check_median(double *samples, size_t count);

void check_drop_tensor(slicerun_tensor **tensor);
void check_drop_program(slicerun_program **program);

#define CHECK_TENSOR SCOPED(check_drop_tensor) slicerun_tensor *
#define CHECK_PROGRAM SCOPED(check_drop_program) slicerun_program *

/* report.c */

/* Writes one to the status descriptor, or to stdout where there is none. */
bool report(const char *format, ...) PRINTF_LIKE(1);
