/* slicerun's own words, while no job's output is being printed. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/* Appends a message's text. What it quotes from hosts and files cannot steer a terminal, and
 * secrets that show by their form are masked. */
void message_format(struct buf *out, const char *format, va_list args) VPRINTF_LIKE(2);

/* One line on standard error. */
void say(const char *format, ...) PRINTF_LIKE(1);

void say_error(const struct error *err);

/* For while a job is prepared again, when only what has changed is worth saying. */
void say_nothing_twice(bool is_on);

/* Writes an answer to standard output, without escape codes. Returns the exit status, or -1. */
int print(const struct buf *text, struct error *err);

/* The same, byte for byte: for a job's own output, and for what a program will read. */
int print_exactly(const struct buf *text, struct error *err);
