/* slicerun's own words, while no job's output is being printed. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/* One line on standard error. */
void say(const char *format, ...) PRINTF_LIKE(1);

void say_error(const struct error *err);

/* For while a job is prepared again, when only what has changed is worth saying. */
void say_nothing_twice(bool is_on);

/* Writes data to standard output. Returns the exit status, or -1. */
int print(const struct buf *text, struct error *err);
