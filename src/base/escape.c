#include "base/escape.h"

#include "base/text.h"

#include <string.h>

/* Terminals also obey the codes from 0x80 to 0x9f, in UTF-8 or as bare bytes. `length` is what
 * text_utf8_length gives. */
static bool is_control(const char *text, size_t length)
{
    unsigned char first = (unsigned char)*text;
    if (length == 2)
        return first == 0xc2 && (unsigned char)text[1] < 0xa0;
    return first < ' ' || (first >= 0x7f && first < 0xa0);
}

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
        else if (is_control(text, length))
            buf_printf(out, "\\u%04x", (unsigned char)text[length - 1]);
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

static void replace_controls(struct buf *out, const char *text, size_t size, const char *kept,
                             char stand_in)
{
    for (const char *end = text + size; text < end;) {
        size_t length = text_utf8_length(text, (size_t)(end - text));
        size_t step = length ? length : 1;
        if (!is_control(text, length) || (*text && strchr(kept, *text)))
            buf_append(out, text, step);
        else if (!*kept || *text != '\r' || text + 1 == end || text[1] != '\n')
            buf_putc(out, stand_in);
        text += step;
    }
}

const char *escape_controls(struct arena *arena, const char *text)
{
    SCOPED_BUF out = {0};
    replace_controls(&out, text, strlen(text), "", ' ');
    return arena_copy_buf(arena, &out);
}

void escape_lines(struct buf *out, const char *text, size_t size)
{
    replace_controls(out, text, size, "\t\n", '?');
}
