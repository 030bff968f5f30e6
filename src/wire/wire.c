#include "wire/wire.h"

#include "base/file.h"

#include <endian.h>
#include <errno.h>
#include <string.h>
#include <sys/socket.h>

size_t wire_begin(struct buf *out, int type)
{
    size_t start = out->size;
    wire_put_u32(out, 0);
    buf_putc(out, (char)type);
    return start;
}

void wire_end(struct buf *out, size_t start)
{
    size_t size = out->size - start - WIRE_HEADER_SIZE;
    if (out->failed || size > UINT32_MAX) {
        out->failed = true;
        return;
    }
    uint32_t encoded = htole32((uint32_t)size);
    memcpy(out->data + start, &encoded, sizeof encoded);
}

void wire_put_u32(struct buf *out, uint32_t value)
{
    value = htole32(value);
    buf_append(out, &value, sizeof value);
}

void wire_put_u64(struct buf *out, uint64_t value)
{
    value = htole64(value);
    buf_append(out, &value, sizeof value);
}

void wire_put_bytes(struct buf *out, const void *bytes, size_t size)
{
    wire_put_u32(out, (uint32_t)size);
    buf_append(out, bytes, size);
}

void wire_put_string(struct buf *out, const char *text)
{
    wire_put_bytes(out, text, strlen(text) + 1);
}

static const char *take(struct frame *frame, size_t size)
{
    if (frame->malformed || size > frame->left) {
        frame->malformed = true;
        return NULL;
    }
    const char *bytes = frame->next;
    frame->next += size;
    frame->left -= size;
    return bytes;
}

uint32_t frame_u32(struct frame *frame)
{
    uint32_t value = 0;
    const char *bytes = take(frame, sizeof value);
    if (bytes)
        memcpy(&value, bytes, sizeof value);
    return le32toh(value);
}

uint64_t frame_u64(struct frame *frame)
{
    uint64_t low = frame_u32(frame);
    return low | (uint64_t)frame_u32(frame) << 32;
}

const char *frame_bytes(struct frame *frame, size_t *size)
{
    size_t wanted = frame_u32(frame);
    const char *bytes = take(frame, wanted);
    *size = bytes ? wanted : 0;
    return bytes ? bytes : "";
}

const char *frame_string(struct frame *frame)
{
    size_t size;
    const char *text = frame_bytes(frame, &size);
    if (size == 0 || memchr(text, '\0', size) != text + size - 1) {
        frame->malformed = true;
        return "";
    }
    return text;
}

size_t frame_count(struct frame *frame, size_t min_item_size)
{
    size_t count = frame_u32(frame);
    if (count > frame->left / min_item_size) {
        frame->malformed = true;
        return 0;
    }
    return count;
}

static struct frame parse_header(const char *header)
{
    struct frame size_field = {.next = header, .left = sizeof(uint32_t)};
    return (struct frame){.type = (unsigned char)header[WIRE_HEADER_SIZE - 1],
                          .next = header + WIRE_HEADER_SIZE,
                          .left = frame_u32(&size_field)};
}

enum wire_status wire_parse(const char *bytes, size_t size, size_t max_payload, struct frame *frame)
{
    if (size < WIRE_HEADER_SIZE)
        return WIRE_INCOMPLETE;
    *frame = parse_header(bytes);
    if (frame->left > max_payload)
        return WIRE_OVERSIZED;
    return size - WIRE_HEADER_SIZE < frame->left ? WIRE_INCOMPLETE : WIRE_FRAME;
}

int wire_receive(int fd, struct buf *storage, struct frame *frame)
{
    char header[WIRE_HEADER_SIZE];
    if (fd_read_exactly(fd, header, sizeof header) < 0)
        return -1;
    *frame = parse_header(header);

    buf_truncate(storage, 0);
    char *payload = buf_reserve(storage, frame->left);
    frame->next = payload;
    if (!payload) {
        errno = ENOMEM;
        return -1;
    }
    if (fd_read_exactly(fd, payload, frame->left) < 0)
        return -1;
    buf_commit(storage, frame->left);
    return 0;
}

int wire_send(int socket, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t sent = send(socket, (const char *)bytes + done, size - done, MSG_NOSIGNAL);
        if (sent >= 0)
            done += (size_t)sent;
        else if (errno != EINTR)
            return -1;
    }
    return 0;
}
