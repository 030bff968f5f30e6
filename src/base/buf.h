/* A growable byte buffer, always NUL-terminated. A zeroed struct is an empty buffer.
 *
 * When memory runs out, `failed` is set and later appends do nothing, so a caller builds the
 * whole value and checks once. */
#pragma once

#include "base/compiler.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

struct buf {
    char *data;
    size_t size;
    size_t capacity;
    bool failed;
};

#define SCOPED_BUF SCOPED(buf_free) struct buf

void buf_free(struct buf *buf);

/* Returns room for `extra` more bytes, or NULL. buf_commit adds those that were filled. */
char *buf_reserve(struct buf *buf, size_t extra);
void buf_commit(struct buf *buf, size_t filled);

void buf_append(struct buf *buf, const void *bytes, size_t size);
void buf_puts(struct buf *buf, const char *text);
void buf_putc(struct buf *buf, char c);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF_LIKE(2);
void buf_vprintf(struct buf *buf, const char *format, va_list args) VPRINTF_LIKE(2);

void buf_truncate(struct buf *buf, size_t size);
void buf_drop_front(struct buf *buf, size_t size);

/* The contents as a string; never NULL. */
const char *buf_text(const struct buf *buf);
