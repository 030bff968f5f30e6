/* Memory that is released all at once, and lists of strings built in it.
 *
 * An arena aborts when memory runs out. That suits the executable; the libraries that are loaded
 * into other people's processes must not use it. A zeroed struct is an empty arena. */
#pragma once

#include "base/buf.h"
#include "base/compiler.h"

#include <stddef.h>

struct arena {
    struct arena_block *blocks;
};

#define SCOPED_ARENA SCOPED(arena_free) struct arena

void arena_free(struct arena *arena);

/* Zeroed room for `count` elements. */
void *arena_array(struct arena *arena, size_t count, size_t element_size)
    __attribute__((returns_nonnull));

/* Returns `array`, or a larger copy of it, with room for element number `count`. The array must
 * have been built by this function alone, one element at a time. */
void *arena_grow(struct arena *arena, void *array, size_t count, size_t element_size)
    __attribute__((returns_nonnull));

char *arena_strndup(struct arena *arena, const char *text, size_t size);
char *arena_strdup(struct arena *arena, const char *text);
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2);
char *arena_vprintf(struct arena *arena, const char *format, va_list args) VPRINTF_LIKE(2);
char *arena_copy_buf(struct arena *arena, const struct buf *buf);

/* Passes an allocation through, and aborts if it failed. If errno blames a limit on descriptors or
 * processes, it names that and exits. */
void *or_abort(void *allocation) __attribute__((returns_nonnull));

/* `items` ends with NULL once anything has been pushed, so it can serve as an argv. */
struct strings {
    const char **items;
    size_t count;
};

/* A list of the given words, which lasts to the end of the block and cannot be pushed to. */
#define STRINGS(...)                                                                               \
    ((struct strings){(const char *[]){__VA_ARGS__, NULL},                                         \
                      COUNT_OF(((const char *[]){__VA_ARGS__}))})

/* The list keeps the pointer; it does not copy the text. */
void strings_push(struct arena *arena, struct strings *list, const char *text);
void strings_extend(struct arena *arena, struct strings *list, struct strings more);
bool strings_contain(struct strings list, const char *text);

/* Pieces are trimmed of white space; empty ones are kept, but empty text has none. */
struct strings strings_split(struct arena *arena, const char *text, char separator);
char *strings_join(struct arena *arena, struct strings list, const char *separator);
