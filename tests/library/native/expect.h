/* Assertions for the programs of this folder, which use only the public header. */
#pragma once

#include <slicerun/slicerun.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define SUCCEEDS(call) expect_error(call, 0, "", __LINE__)
#define FAILS(call, code, text) expect_error(call, code, text, __LINE__)

static inline void expect(bool holds, const char *condition, int line)
{
    if (!holds) {
        fprintf(stderr, "line %d: expected %s\n", line, condition);
        _Exit(EXIT_FAILURE);
    }
}

static inline void expect_error(slicerun_error *error, int code, const char *text, int line)
{
    int actual = error ? (int)slicerun_error_code(error) : 0;
    if (actual != code || !strstr(slicerun_error_message(error), text)) {
        fprintf(stderr, "line %d: expected code %d with '%s', and got %d: %s\n", line, code, text,
                actual, slicerun_error_message(error));
        _Exit(EXIT_FAILURE);
    }
    slicerun_error_destroy(error);
}
