/* Reads a log of any size as UTF-8 without zero bytes, a piece at a time. */
#include "explain/scan.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { HEAD_SIZE = 4, UTF16_CHUNK = 1 << 14 };

static const struct {
    const char *magic;
    const char *reader;
} COMPRESSORS[] = {
    {"\x1f\x8b", "zcat"},    {"\x28\xb5\x2f\xfd", "zstdcat"},
    {"\xfd\x37zX", "xzcat"}, {"PK\x03\x04", "unzip -p"},
    {"BZh9", "bzcat"},
};

/* Short only at the end, so that a pipe never splits a UTF-16 unit. */
static ssize_t fill(struct log_reader *reader, void *out, size_t wanted, struct error *err)
{
    size_t size = 0;
    while (size < wanted && !reader->has_ended) {
        ssize_t got = read(reader->fd, (char *)out + size, wanted - size);
        if (got < 0 && errno != EINTR)
            return error_errno(err, "cannot read it");
        reader->has_ended = got == 0;
        size += got > 0 ? (size_t)got : 0;
    }
    return (ssize_t)size;
}

static size_t drop_zeros(char *text, size_t size)
{
    const char *first = memchr(text, '\0', size);
    size_t kept = first ? (size_t)(first - text) : size;
    for (size_t i = kept; i < size; i++) {
        text[kept] = text[i];
        kept += text[i] != '\0';
    }
    return kept;
}

/* Surrogates come out as malformed UTF-8, which matches nothing and is never shown. */
static size_t convert(const struct log_reader *reader, const uint8_t *bytes, size_t size, char *out)
{
    if (reader->encoding == ENCODING_BYTES)
        return drop_zeros(memcpy(out, bytes, size), size);
    size_t high = reader->encoding == ENCODING_UTF16_LE;
    char *next = out;
    for (size_t i = 0; i + 1 < size; i += 2) {
        unsigned unit = (unsigned)bytes[i + high] << 8 | bytes[i + 1 - high];
        if (unit >= 0x800) {
            *next++ = (char)(0xe0 | unit >> 12);
            *next++ = (char)(0x80 | (unit >> 6 & 0x3f));
        } else if (unit >= 0x80) {
            *next++ = (char)(0xc0 | unit >> 6);
        }
        if (unit)
            *next++ = (char)(unit < 0x80 ? unit : 0x80 | (unit & 0x3f));
    }
    return (size_t)(next - out);
}

static ssize_t read_head(struct log_reader *reader, char *out, struct error *err)
{
    uint8_t head[HEAD_SIZE] = {0};
    ssize_t size = fill(reader, head, sizeof head, err);
    if (size < 0)
        return -1;
    for (size_t i = 0; i < COUNT_OF(COMPRESSORS); i++) {
        if (memcmp(head, COMPRESSORS[i].magic, strlen(COMPRESSORS[i].magic)) == 0) {
            error_usage(err, "it is compressed");
            return error_hint(err, "%s FILE | slicerun explain", COMPRESSORS[i].reader);
        }
    }
    reader->encoding = ENCODING_BYTES;
    if ((head[0] == 0xff && head[1] == 0xfe) || (head[0] && !head[1] && head[2] && !head[3]))
        reader->encoding = ENCODING_UTF16_LE;
    if ((head[0] == 0xfe && head[1] == 0xff) || (!head[0] && head[1] && !head[2] && head[3]))
        reader->encoding = ENCODING_UTF16_BE;
    return (ssize_t)convert(reader, head, (size_t)size, out);
}

ssize_t log_reader_next(struct log_reader *reader, char *out, size_t room, struct error *err)
{
    if (reader->encoding == ENCODING_UNKNOWN)
        return read_head(reader, out, err);
    if (reader->encoding == ENCODING_BYTES) {
        ssize_t size = fill(reader, out, room, err);
        return size < 0 ? -1 : (ssize_t)drop_zeros(out, (size_t)size);
    }
    uint8_t bytes[UTF16_CHUNK];
    size_t wanted = room / 3 * 2; /* two bytes may become three */
    ssize_t size = fill(reader, bytes, wanted < sizeof bytes ? wanted : sizeof bytes, err);
    return size < 0 ? -1 : (ssize_t)convert(reader, bytes, (size_t)size, out);
}
