/* Writes JSON as it goes, so that a large document can leave in pieces. json-c only reads here:
 * it would write bytes that are not UTF-8 as they are.
 *
 * Each call adds a member named `key`, or an element if that is NULL, after any comma it needs. */
#pragma once

#include "base/numbers.h"

#include <stdint.h>

/* The caller appends the closing bracket. */
void json_open(struct buf *out, const char *key, char bracket);

/* Puts the next value on a new line. Returns `out`. */
struct buf *json_line(struct buf *out, int indent);

void json_put_text(struct buf *out, const char *key, const char *text); /* NULL is null */
void json_put_int(struct buf *out, const char *key, int64_t value);
void json_put_bool(struct buf *out, const char *key, bool value);
void json_put_strings(struct buf *out, const char *key, struct strings list);
void json_put_numbers(struct buf *out, const char *key, struct numbers list);

/* A value in the caller's own spelling, or null unless `is_known`. */
void json_put_if(struct buf *out, const char *key, bool is_known, const char *format, ...)
    PRINTF_LIKE(4);
