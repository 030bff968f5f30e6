/* Lines for the launcher. */
#pragma once

#include "base/compiler.h"

#include <stdbool.h>

/* Writes one to the status descriptor, or to stdout where there is none. */
bool report(const char *format, ...) PRINTF_LIKE(1);
