/* `slicerun test --report`: every check of a slice, in one file that can be posted in public.
 * docs/troubleshooting.md gives the format. */
#pragma once

#include "cli/command.h"

/* Fills in the values of --framework that the hosts can serve. Returns -1 if they cannot say. */
typedef int framework_finder(const struct invocation *call, struct strings *frameworks,
                             struct error *err);

/* Returns the exit status, or -1. */
int test_report(const struct invocation *call, framework_finder *find_frameworks,
                struct error *err);
