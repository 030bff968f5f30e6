/* slicerun's own words, while no job's output is being printed. */
#pragma once

#include "base/error.h"

/* One line on standard error. */
void say(const char *format, ...) PRINTF_LIKE(1);

void say_error(const struct error *err);
