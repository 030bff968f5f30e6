/* Prepares a config's bytes for libyaml, which misreads some of what editors and JSON writers save.
 */
#include "config/tree.h"

#include "base/decode.h"

#include <stdlib.h>
#include <string.h>

enum { ESCAPE_SIZE = sizeof "\\u0000" - 1, PAIR_SIZE = 2 * ESCAPE_SIZE };

/* The value of an escape such as \u00e9, or 0. */
static uint32_t escaped_unit(const char *text)
{
    char digits[5] = {0};
    if (strncmp(text, "\\u", 2) != 0 || strnlen(text, ESCAPE_SIZE) < ESCAPE_SIZE)
        return 0;
    memcpy(digits, text + 2, 4);
    return strspn(digits, "0123456789abcdefABCDEF") == 4 ? (uint32_t)strtoul(digits, NULL, 16) : 0;
}

static uint32_t escaped_pair(const char *text)
{
    uint32_t first = escaped_unit(text);
    return first ? decode_surrogates(first, escaped_unit(text + ESCAPE_SIZE)) : 0;
}

/* JSON writes a character beyond U+FFFF as two escapes, and YAML as one. */
static const char *join_surrogates(struct arena *arena, const char *json)
{
    SCOPED_BUF out = {0};
    bool is_in_string = false;
    while (*json) {
        uint32_t point = is_in_string ? escaped_pair(json) : 0;
        size_t size = point ? PAIR_SIZE : is_in_string && json[0] == '\\' && json[1] ? 2 : 1;
        if (point)
            buf_printf(&out, "\\U%08X", point);
        else
            buf_append(&out, json, size);
        is_in_string ^= *json == '"';
        json += size;
    }
    return arena_copy_buf(arena, &out);
}

const char *source_decode(struct arena *arena, const char *bytes, size_t size)
{
    SCOPED_BUF decoded = {0};
    if (!decode_text(bytes, size, &decoded))
        return NULL;
    const char *text = arena_copy_buf(arena, &decoded);
    return text[strspn(text, " \t\n")] == '{' ? join_surrogates(arena, text) : text;
}
