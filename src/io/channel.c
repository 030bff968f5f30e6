#include "io/channel.h"

#include "base/arena.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { READ_SIZE = 1 << 17, MAX_PREAMBLE = 1 << 20, USUAL_PIPE = 1 << 16, MAX_PIPE = 1 << 20 };

/* One read at a time passes through here, so that an idle channel holds no memory. */
static char scratch[READ_SIZE];

static void end(struct channel *channel, bool is_garbled)
{
    channel_close(channel);
    channel->on_end(channel->context, is_garbled);
}

/* Returns how many of the bytes belong to the preamble or the marker. */
static size_t skip_preamble(struct channel *channel, const char *bytes, size_t size)
{
    struct buf *preamble = &channel->preamble;
    size_t before = preamble->size;
    size_t marker_size = strlen(channel->marker);
    buf_append(preamble, bytes, size);
    const char *found = memmem(buf_text(preamble), preamble->size, channel->marker, marker_size);
    if (!found)
        return size;
    size_t offset = (size_t)(found - preamble->data);
    buf_truncate(preamble, offset);
    channel->marker = NULL;
    return offset + marker_size - before;
}

/* Handles the whole frames at the front, and says how many bytes they took. */
static bool deliver(struct channel *channel, const char *bytes, size_t size, size_t *used)
{
    for (*used = 0; channel->is_open;) {
        struct frame frame;
        enum wire_status status =
            wire_parse(bytes + *used, size - *used, CHANNEL_MAX_FRAME, &frame);
        if (status != WIRE_FRAME)
            return status == WIRE_INCOMPLETE;
        *used += WIRE_HEADER_SIZE + frame.left;
        if (!channel->on_frame(channel->context, &frame) || frame.malformed)
            return false;
    }
    return true;
}

static bool take_input(struct channel *channel, const char *bytes, size_t size)
{
    if (channel->marker) {
        size_t skipped = skip_preamble(channel, bytes, size);
        if (channel->marker)
            return channel->preamble.size <= MAX_PREAMBLE;
        bytes += skipped;
        size -= skipped;
    }
    struct buf *incoming = &channel->incoming;
    size_t used;
    bool is_sound;
    if (incoming->size == 0) {
        is_sound = deliver(channel, bytes, size, &used);
        buf_append(incoming, bytes + used, size - used);
    } else {
        buf_append(incoming, bytes, size);
        is_sound = deliver(channel, incoming->data, incoming->size, &used);
        buf_drop_front(incoming, used);
    }
    if (incoming->failed)
        or_abort(NULL);
    if (incoming->size == 0)
        buf_free(incoming);
    return is_sound;
}

static void on_readable(void *context)
{
    struct channel *channel = context;
    /* Reads to the end, because libuv reports a reset connection only once. */
    for (int reads = 0; channel->is_open && reads < 8; reads++) {
        ssize_t got = read(channel->read_fd, scratch, sizeof scratch);
        if (got < 0 && (errno == EAGAIN || errno == EINTR))
            return;
        if (got <= 0 || !take_input(channel, scratch, (size_t)got)) {
            end(channel, got > 0);
            return;
        }
    }
    if (channel->is_open) {
        watch_stop(&channel->reading);
        channel->reading = watch_readable(channel->read_fd, on_readable, channel);
    }
}

void channel_open(struct channel *channel, int read_fd, int write_fd)
{
    channel->is_open = true;
    channel->read_fd = read_fd;
    channel->write_fd = write_fd;
    fcntl(write_fd, F_SETFL, fcntl(write_fd, F_GETFL) | O_NONBLOCK);
    channel->reading = watch_readable(read_fd, on_readable, channel);
}

static void on_writable(void *channel)
{
    channel_flush(channel);
}

void channel_flush(struct channel *channel)
{
    struct buf *outgoing = &channel->outgoing;
    if (outgoing->failed)
        or_abort(NULL);
    while (channel->is_open && outgoing->size > 0) {
        ssize_t written = write(channel->write_fd, outgoing->data, outgoing->size);
        if (written >= 0) {
            buf_drop_front(outgoing, (size_t)written);
        } else if (errno == EAGAIN) {
            if (!channel->writing)
                channel->writing = watch_writable(channel->write_fd, on_writable, channel);
            return;
        } else if (errno != EINTR) {
            break; /* the peer has gone, which the reading side reports after its last words */
        }
    }
    buf_free(outgoing);
    watch_stop(&channel->writing);
}

void channel_widen(struct channel *channel)
{
    int size = channel->pipe_size ? channel->pipe_size : USUAL_PIPE;
    if (!channel->is_open || size == MAX_PIPE || channel->outgoing.size < (size_t)size / 2)
        return;
    channel->pipe_size = 2 * size;
    fcntl(channel->write_fd, F_SETPIPE_SZ, channel->pipe_size);
}

void channel_close(struct channel *channel)
{
    if (!channel->is_open)
        return;
    channel->is_open = false;
    watch_stop(&channel->reading);
    watch_stop(&channel->writing);
    fd_close(&channel->read_fd);
    fd_close(&channel->write_fd);
}

void channel_free(struct channel *channel)
{
    channel_close(channel);
    buf_free(&channel->preamble);
    buf_free(&channel->outgoing);
    buf_free(&channel->incoming);
}
