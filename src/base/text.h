/* Small operations on strings. Nothing here allocates, except through a buffer passed in. */
#pragma once

#include "base/buf.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* NULL equals only NULL. */
bool text_equal(const char *a, const char *b);
bool text_is_empty(const char *text);

/* The rest of `text` if it starts with `prefix`, else NULL. */
const char *text_after(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

/* Trims white space in place, and returns the new start. */
char *text_trim(char *text);

/* The last `count` lines, within `text`. */
const char *text_last_lines(const char *text, int count);

/* "" for one, "s" otherwise. */
const char *text_plural(long count);

/* The parsers take the whole string, and leave the result alone when they return false. */
bool text_to_int(const char *text, int min, int max, int *value);
bool text_to_bool(const char *text, bool *value);

/* "512M", "1.5GiB", "4096". Every unit is a power of 1024, as in XLA's messages. */
bool text_to_bytes(const char *text, int64_t *bytes);

struct byte_count {
    char text[24];
};

/* "15.48G", as XLA prints sizes. */
struct byte_count text_from_bytes(int64_t bytes);

/* Length of the well-formed UTF-8 character at `text`, or 0. */
size_t text_utf8_length(const char *text, size_t available);

/* Appends `word` so that a POSIX shell reads it back as one unchanged word. */
void text_shell_quote(struct buf *out, const char *word);

/* The same for each word, with a space between them. */
void text_shell_quote_all(struct buf *out, const char *const *words, size_t count);

/* Finds the likeliest intended word. Zero the struct, set `typed`, then offer each candidate. */
struct suggestion {
    const char *typed;
    const char *best; /* NULL while nothing is close */
    size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *candidate);
