/* A stretch of a log, and the patterns that are matched against it.
 *
 * Matching sees only letters and digits, without case, so that it survives quoting, escaping and a
 * terminal's wrapping in the middle of a word. In a pattern, these have a meaning too:
 *
 *     #  a number              *  a gap, which passes a line end only where that may be a wrap
 *     +  a number but 0        ^  first: a capital that follows no word    $  last: no word follows
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { PASSAGE_SIZE = 1 << 16, MAX_PATTERN = 96, MAX_LINE_REACH = 1024, KEY_PADDING = 4 };

struct passage {
    size_t size;
    size_t key_size;
    char text[PASSAGE_SIZE + 1];
    char key[PASSAGE_SIZE + KEY_PADDING]; /* the letters and digits of the text, then zeros */
    uint16_t at[PASSAGE_SIZE];            /* where each of them is in the text */
};

struct pattern {
    bool opens_line;
    char key[MAX_PATTERN];
};

void pattern_compile(const char *source, struct pattern *pattern);

/* Blanks out colours and the escapes of JSON and HTML, moving nothing, and makes the key. */
void passage_prepare(struct passage *passage);

/* If the pattern matches at this place in the key, the place after it; else 0. */
size_t passage_match(const struct passage *passage, size_t place, const struct pattern *pattern);

/* The ends of the line around an offset in the text, at most MAX_LINE_REACH away. */
size_t passage_line_start(const struct passage *passage, size_t offset);
size_t passage_line_end(const struct passage *passage, size_t offset);
bool passage_line_end_is_escaped(const struct passage *passage, size_t end);

/* Copies as much of the text as fits, as printable UTF-8 with wrapped lines rejoined. */
void passage_copy(const struct passage *passage, size_t from, size_t to, char *out, size_t room);
