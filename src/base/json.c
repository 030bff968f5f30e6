#include "base/json.h"

#include "base/escape.h"

#include <inttypes.h>
#include <string.h>

static bool follows_value(const struct buf *out)
{
    return out->size > 0 && !strchr("{[ \n", out->data[out->size - 1]);
}

static struct buf *begin(struct buf *out, const char *key)
{
    buf_puts(out, follows_value(out) ? ", " : "");
    if (key) {
        escape_json(out, key);
        buf_puts(out, ": ");
    }
    return out;
}

void json_open(struct buf *out, const char *key, char bracket)
{
    buf_putc(begin(out, key), bracket);
}

struct buf *json_line(struct buf *out, int indent)
{
    buf_printf(out, "%s\n%*s", follows_value(out) ? "," : "", indent, "");
    return out;
}

void json_put_text(struct buf *out, const char *key, const char *text)
{
    escape_json(begin(out, key), text);
}

void json_put_int(struct buf *out, const char *key, int64_t value)
{
    buf_printf(begin(out, key), "%" PRId64, value);
}

void json_put_bool(struct buf *out, const char *key, bool value)
{
    buf_puts(begin(out, key), value ? "true" : "false");
}

void json_put_strings(struct buf *out, const char *key, struct strings list)
{
    escape_json_list(begin(out, key), list);
}

void json_put_numbers(struct buf *out, const char *key, struct numbers list)
{
    json_open(out, key, '[');
    for (size_t i = 0; i < list.count; i++)
        json_put_int(out, NULL, list.at[i]);
    buf_putc(out, ']');
}

void json_put_if(struct buf *out, const char *key, bool is_known, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    if (is_known)
        buf_vprintf(begin(out, key), format, args);
    else
        json_put_text(out, key, NULL);
    va_end(args);
}
