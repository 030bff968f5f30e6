#include "base/arena.h"

#include "base/error.h"
#include "base/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* One malloc per object, so that the sanitizers see every overrun. */
struct arena_block {
    struct arena_block *next;
    max_align_t contents[];
};

void *or_abort(void *allocation)
{
    if (!allocation && (errno == EMFILE || errno == ENFILE || errno == EAGAIN)) {
        fprintf(stderr, "slicerun: error: cannot go on: %s\n", error_cause(errno).text);
        _exit(EXIT_FAILURE);
    }
    if (!allocation) {
        fputs("slicerun: out of memory\n", stderr);
        abort();
    }
    return allocation;
}

void arena_free(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *next = arena->blocks->next;
        free(arena->blocks);
        arena->blocks = next;
    }
}

void *arena_array(struct arena *arena, size_t count, size_t element_size)
{
    size_t size;
    bool too_large = __builtin_mul_overflow(count, element_size, &size) || size > SIZE_MAX / 2;
    struct arena_block *block = or_abort(too_large ? NULL : calloc(1, sizeof *block + size));
    block->next = arena->blocks;
    arena->blocks = block;
    return block->contents;
}

void *arena_grow(struct arena *arena, void *array, size_t count, size_t element_size)
{
    /* Capacity is implied by the count: it doubles at each power of two, plus one zeroed
     * element that terminates the array. */
    if (array && (count & (count - 1)) != 0)
        return array;
    void *larger = arena_array(arena, (count ? count * 2 : 1) + 1, element_size);
    if (array)
        memcpy(larger, array, count * element_size);
    return larger;
}

char *arena_strndup(struct arena *arena, const char *text, size_t size)
{
    char *copy = arena_array(arena, size + 1, 1);
    memcpy(copy, text, size);
    return copy;
}

char *arena_strdup(struct arena *arena, const char *text)
{
    return arena_strndup(arena, text, strlen(text));
}

char *arena_copy_buf(struct arena *arena, const struct buf *buf)
{
    if (buf->failed)
        or_abort(NULL);
    return arena_strndup(arena, buf_text(buf), buf->size);
}

char *arena_vprintf(struct arena *arena, const char *format, va_list args)
{
    SCOPED_BUF text = {0};
    buf_vprintf(&text, format, args);
    return arena_copy_buf(arena, &text);
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = arena_vprintf(arena, format, args);
    va_end(args);
    return text;
}

void strings_push(struct arena *arena, struct strings *list, const char *text)
{
    list->items = arena_grow(arena, list->items, list->count, sizeof *list->items);
    list->items[list->count++] = text;
}

void strings_extend(struct arena *arena, struct strings *list, struct strings more)
{
    for (size_t i = 0; i < more.count; i++)
        strings_push(arena, list, more.items[i]);
}

bool strings_contain(struct strings list, const char *text)
{
    for (size_t i = 0; i < list.count; i++) {
        if (text_equal(list.items[i], text))
            return true;
    }
    return false;
}

struct strings strings_split(struct arena *arena, const char *text, char separator)
{
    struct strings list = {0};
    for (bool more = *text != '\0'; more;) {
        const char *end = strchrnul(text, separator);
        strings_push(arena, &list, text_trim(arena_strndup(arena, text, (size_t)(end - text))));
        more = *end != '\0';
        text = end + 1;
    }
    return list;
}

char *strings_join(struct arena *arena, struct strings list, const char *separator)
{
    SCOPED_BUF text = {0};
    for (size_t i = 0; i < list.count; i++) {
        if (i > 0)
            buf_puts(&text, separator);
        buf_puts(&text, list.items[i]);
    }
    return arena_copy_buf(arena, &text);
}
