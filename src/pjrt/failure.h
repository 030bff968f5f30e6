/* The error objects of our own plugins. Whoever is given one owns it; NULL means success. */
#pragma once

#include "base/compiler.h"
#include "pjrt/calls.h"

PJRT_Error *failure_create(PJRT_Error_Code code, const char *format, ...) PRINTF_LIKE(2)
    __attribute__((returns_nonnull));

/* Needs no memory itself. */
PJRT_Error *failure_out_of_memory(void) __attribute__((returns_nonnull));

/* Both accept NULL. */
PJRT_Error *failure_copy(const PJRT_Error *error);
void failure_destroy(PJRT_Error *error);

const char *failure_message(const PJRT_Error *error);

void failure_install(PJRT_Api *api);
