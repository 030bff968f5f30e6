#include "base/decode.h"

#include "base/text.h"

#include <string.h>

enum encoding { BYTES, UTF16_LITTLE, UTF16_BIG };
enum { HIGH_SURROGATE = 0xD800, LOW_SURROGATE = 0xDC00, SURROGATE_BITS = 10 };

#define UTF8_MARK "\xef\xbb\xbf"

/* Every ASCII character of UTF-16 has a zero byte, and always on the same side. */
static enum encoding detect(const char *bytes, size_t size)
{
    if (size >= 2 && memcmp(bytes, "\xff\xfe", 2) == 0)
        return UTF16_LITTLE;
    if (size >= 2 && memcmp(bytes, "\xfe\xff", 2) == 0)
        return UTF16_BIG;
    size_t zeros[2] = {0};
    for (size_t i = 0; i < size; i++)
        zeros[i % 2] += bytes[i] == '\0';
    if (zeros[0] + zeros[1] <= size / 8) /* a stray zero is damage, not an encoding */
        return BYTES;
    return zeros[1] > zeros[0] ? UTF16_LITTLE : UTF16_BIG;
}

static void append_utf8(struct buf *out, uint32_t point)
{
    static const unsigned char LEADS[] = {0x00, 0xC0, 0xE0, 0xF0};
    int trailing = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    buf_putc(out, (char)(LEADS[trailing] | point >> (6 * trailing)));
    while (trailing-- > 0)
        buf_putc(out, (char)(0x80 | (point >> (6 * trailing) & 0x3F)));
}

static uint32_t unit_at(const char *bytes, enum encoding encoding)
{
    uint32_t first = (unsigned char)bytes[0];
    uint32_t second = (unsigned char)bytes[1];
    return encoding == UTF16_BIG ? first << 8 | second : second << 8 | first;
}

static bool is_surrogate(uint32_t unit, uint32_t kind)
{
    return unit >> SURROGATE_BITS == kind >> SURROGATE_BITS;
}

uint32_t decode_surrogates(uint32_t high, uint32_t low)
{
    if (!is_surrogate(high, HIGH_SURROGATE) || !is_surrogate(low, LOW_SURROGATE))
        return 0;
    return 0x10000 + ((high - HIGH_SURROGATE) << SURROGATE_BITS) + (low - LOW_SURROGATE);
}

static bool append_utf16(const char *bytes, size_t size, enum encoding encoding, struct buf *out)
{
    if (size % 2 != 0)
        return false;
    for (size_t i = 0; i < size; i += 2) {
        uint32_t point = unit_at(bytes + i, encoding);
        if (is_surrogate(point, LOW_SURROGATE))
            return false;
        if (is_surrogate(point, HIGH_SURROGATE)) {
            i += 2;
            point = decode_surrogates(point, i < size ? unit_at(bytes + i, encoding) : 0);
            if (!point)
                return false;
        }
        append_utf8(out, point);
    }
    return true;
}

/* Files that were joined with cat have a mark at the start of each. */
static void append_lines(const char *text, struct buf *out)
{
    while (*text) {
        const char *after_mark = text_after(text, UTF8_MARK);
        text = after_mark ? after_mark : text;
        size_t size = strcspn(text, "\r\n");
        buf_append(out, text, size);
        text += size;
        if (*text) {
            buf_putc(out, '\n');
            text += text_after(text, "\r\n") ? 2 : 1;
        }
    }
}

bool decode_text(const char *bytes, size_t size, struct buf *out)
{
    SCOPED_BUF text = {0};
    enum encoding encoding = detect(bytes, size);
    if (encoding == BYTES)
        buf_append(&text, bytes, size);
    else if (!append_utf16(bytes, size, encoding, &text))
        return false;
    if (text.failed || strlen(buf_text(&text)) != text.size)
        return false;
    append_lines(buf_text(&text), out);
    return !out->failed;
}
