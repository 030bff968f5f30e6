#include "view/lines.h"

#include "base/text.h"

#include <string.h>

#define CURSOR_UP "\x1b[A"

enum { ESCAPE = 0x1b, KEPT_CAPACITY = 1 << 16 };

static const struct buf *visible(const struct lines *lines)
{
    return lines->partial.size > 0 ? &lines->partial : &lines->overwritten;
}

/* It would make the next line overwrite some other rank's. */
static void append_without_cursor_up(struct buf *out, const struct buf *text)
{
    const char *rest = buf_text(text);
    const char *end = rest + text->size;
    for (const char *code;
         (code = memmem(rest, (size_t)(end - rest), CURSOR_UP, strlen(CURSOR_UP)));) {
        buf_append(out, rest, (size_t)(code - rest));
        rest = code + strlen(CURSOR_UP);
    }
    buf_append(out, rest, (size_t)(end - rest));
}

static void end_line(struct lines *lines, const char *label, struct buf *out)
{
    buf_puts(out, label);
    if (lines->is_bar)
        append_without_cursor_up(out, visible(lines));
    else
        buf_append(out, visible(lines)->data, visible(lines)->size);
    buf_putc(out, '\n');
    if (lines->partial.capacity > KEPT_CAPACITY)
        buf_free(&lines->partial);
    buf_truncate(&lines->partial, 0);
    buf_truncate(&lines->overwritten, 0);
    lines->is_bar = lines->has_bar_changed = false;
}

static void return_carriage(struct lines *lines)
{
    if (lines->partial.size > 0) {
        struct buf spare = lines->overwritten;
        lines->overwritten = lines->partial;
        lines->partial = spare;
        buf_truncate(&lines->partial, 0);
    }
    lines->is_bar = true;
}

/* `bytes` holds no line feed. */
static void add_within_line(struct lines *lines, const char *bytes, size_t size)
{
    for (const char *carriage; (carriage = memchr(bytes, '\r', size));) {
        size_t before = (size_t)(carriage - bytes);
        buf_append(&lines->partial, bytes, before);
        return_carriage(lines);
        bytes += before + 1;
        size -= before + 1;
    }
    buf_append(&lines->partial, bytes, size);
    lines->has_bar_changed = lines->is_bar;
}

void lines_add(struct lines *lines, const char *bytes, size_t size, const char *label,
               struct buf *out)
{
    size_t label_size = strlen(label);
    bool has_carriage = memchr(bytes, '\r', size);
    for (const char *feed; (feed = memchr(bytes, '\n', size));) {
        size_t before = (size_t)(feed - bytes);
        if (has_carriage || lines->is_bar || lines->partial.size > 0) {
            add_within_line(lines, bytes, before);
            /* A nested bar steps down a line to draw itself, and back up. */
            if (lines->is_bar && text_ends_with(buf_text(visible(lines)), CURSOR_UP))
                return_carriage(lines);
            else
                end_line(lines, label, out);
        } else {
            buf_append(out, label, label_size);
            buf_append(out, bytes, before + 1);
        }
        bytes += before + 1;
        size -= before + 1;
    }
    if (size > 0)
        add_within_line(lines, bytes, size);
    if (lines->partial.size >= MAX_LINE)
        end_line(lines, label, out);
}

void lines_finish(struct lines *lines, const char *label, struct buf *out)
{
    if (visible(lines)->size > 0)
        end_line(lines, label, out);
    buf_free(&lines->partial);
    buf_free(&lines->overwritten);
    *lines = (struct lines){0};
}

/* Nested bars move the cursor, which would draw over other ranks' lines. */
static size_t skip_escape(const struct buf *text, size_t at)
{
    at++;
    if (at >= text->size || text->data[at] != '[')
        return at;
    for (at++; at < text->size && text->data[at] < '@';)
        at++;
    return at;
}

bool lines_append_bar(const struct lines *lines, const char *label, struct buf *out)
{
    const struct buf *bar = visible(lines);
    if (!lines->is_bar || strspn(buf_text(bar), " ") == bar->size)
        return false;
    buf_puts(out, label);
    for (size_t at = 0; at < bar->size; at++) {
        if (bar->data[at] == ESCAPE)
            at = skip_escape(bar, at);
        else
            buf_putc(out, bar->data[at]);
    }
    return true;
}
