/* Makes the errors that the library returns. */
#pragma once

#include "base/error.h"
#include "slicerun/slicerun.h"

#define NEVER_NULL __attribute__((returns_nonnull))

slicerun_error *errors_create(slicerun_code code, const char *format, ...)
    PRINTF_LIKE(2) NEVER_NULL;
slicerun_error *errors_invalid(const char *format, ...) PRINTF_LIKE(1) NEVER_NULL;
slicerun_error *errors_no_memory(void) NEVER_NULL;

/* The message and hint of an error from a lower layer. */
slicerun_error *errors_from(slicerun_code code, const struct error *err) NEVER_NULL;

/* Puts "CONTEXT: " in front of the message. It takes `error` over, and passes NULL through. */
slicerun_error *errors_context(slicerun_error *error, const char *format, ...) PRINTF_LIKE(2);

/* Returns from the calling function if `call` fails. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        slicerun_error *tried = (call);                                                            \
        if (tried)                                                                                 \
            return tried;                                                                          \
    } while (0)

/* Returns from the calling function if a pointer that the user passed is NULL. */
#define REQUIRE(argument)                                                                          \
    do {                                                                                           \
        if (!(argument))                                                                           \
            return errors_invalid("%s: `%s` is NULL", __func__, #argument);                        \
    } while (0)

/* Copies as much of the user's options as both sides know over `known`, which holds the defaults.
 * `first_size` is the struct's size in the first release. */
slicerun_error *errors_take_options(void *known, size_t first_size, const void *given);
