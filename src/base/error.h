/* The error object. It lives on the caller's stack, so reporting a failure never allocates.
 * Every setter returns -1, which lets a function fail with `return error_set(err, ...)`. */
#pragma once

#include "base/compiler.h"

#include <stdbool.h>

struct error {
    bool is_usage;      /* the user's input is at fault, not the machine */
    char message[2048]; /* what happened, and where */
    char hint[1024];    /* what to do next; may be empty */
};

int error_set(struct error *err, const char *format, ...) PRINTF_LIKE(2);
int error_usage(struct error *err, const char *format, ...) PRINTF_LIKE(2);

/* Like error_set, followed by the text of the current errno. */
int error_errno(struct error *err, const char *format, ...) PRINTF_LIKE(2);

/* These two amend an error that is already set. */
int error_hint(struct error *err, const char *format, ...) PRINTF_LIKE(2);
int error_context(struct error *err, const char *format, ...) PRINTF_LIKE(2);
