#include "base/buf.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void buf_free(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){0};
}

char *buf_reserve(struct buf *buf, size_t extra)
{
    if (buf->failed || extra > SIZE_MAX / 4 - buf->size) {
        buf->failed = true;
        return NULL;
    }
    size_t needed = buf->size + extra + 1;
    if (needed > buf->capacity) {
        size_t capacity = buf->capacity ? buf->capacity * 2 : 64;
        if (capacity < needed)
            capacity = needed;
        char *data = realloc(buf->data, capacity);
        if (!data) {
            buf->failed = true;
            return NULL;
        }
        data[buf->size] = '\0';
        buf->data = data;
        buf->capacity = capacity;
    }
    return buf->data + buf->size;
}

void buf_commit(struct buf *buf, size_t filled)
{
    buf->size += filled;
    buf->data[buf->size] = '\0';
}

void buf_append(struct buf *buf, const void *bytes, size_t size)
{
    char *room = size ? buf_reserve(buf, size) : NULL;
    if (room) {
        memcpy(room, bytes, size);
        buf_commit(buf, size);
    }
}

void buf_puts(struct buf *buf, const char *text)
{
    buf_append(buf, text, strlen(text));
}

void buf_putc(struct buf *buf, char c)
{
    buf_append(buf, &c, 1);
}

void buf_vprintf(struct buf *buf, const char *format, va_list args)
{
    va_list measuring;
    va_copy(measuring, args);
    int size = vsnprintf(NULL, 0, format, measuring);
    va_end(measuring);

    char *room = size > 0 ? buf_reserve(buf, (size_t)size) : NULL;
    if (room) {
        vsnprintf(room, (size_t)size + 1, format, args);
        buf_commit(buf, (size_t)size);
    }
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    buf_vprintf(buf, format, args);
    va_end(args);
}

void buf_truncate(struct buf *buf, size_t size)
{
    if (size < buf->size) {
        buf->size = size;
        buf->data[size] = '\0';
    }
}

void buf_drop_front(struct buf *buf, size_t size)
{
    if (size > 0 && size < buf->size)
        memmove(buf->data, buf->data + size, buf->size - size);
    buf_truncate(buf, size < buf->size ? buf->size - size : 0);
}

const char *buf_text(const struct buf *buf)
{
    return buf->data ? buf->data : "";
}
