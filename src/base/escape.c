#include "base/escape.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

void escape_json(struct buf *out, const char *text)
{
    if (!text) {
        buf_puts(out, "null");
        return;
    }
    buf_putc(out, '"');
    for (const char *end = text + strlen(text); text < end;) {
        unsigned char byte = (unsigned char)*text;
        size_t length = text_utf8_length(text, (size_t)(end - text));
        if (length == 0)
            buf_printf(out, "\\udc%02x", byte);
        else if (byte < ' ')
            buf_printf(out, "\\u%04x", byte);
        else if (byte == '"' || byte == '\\')
            buf_printf(out, "\\%c", byte);
        else
            buf_append(out, text, length);
        text += length ? length : 1;
    }
    buf_putc(out, '"');
}

void escape_json_list(struct buf *out, struct strings list)
{
    buf_putc(out, '[');
    for (size_t i = 0; i < list.count; i++) {
        if (i > 0)
            buf_puts(out, ", ");
        escape_json(out, list.items[i]);
    }
    buf_putc(out, ']');
}

void escape_xml(struct buf *out, const char *text)
{
    for (const char *end = text + strlen(text); text < end;) {
        unsigned char byte = (unsigned char)*text;
        size_t length = text_utf8_length(text, (size_t)(end - text));
        bool is_noncharacter = text_after(text, "\xEF\xBF\xBE") || text_after(text, "\xEF\xBF\xBF");
        if (strchr("<>&\"'\t\n\r", byte))
            buf_printf(out, "&#%d;", byte);
        else if (length == 0 || byte < ' ' || is_noncharacter)
            buf_puts(out, "\xEF\xBF\xBD");
        else
            buf_append(out, text, length);
        text += length ? length : 1;
    }
}

const char *escape_controls(struct arena *arena, const char *text)
{
    char *copy = arena_strdup(arena, text);
    for (char *c = copy; *c; c++)
        *c = iscntrl((unsigned char)*c) ? ' ' : *c;
    return copy;
}
