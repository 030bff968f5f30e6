/* Frames over a pair of descriptors, without ever blocking. */
#pragma once

#include "io/loop.h"
#include "wire/wire.h"

enum { CHANNEL_MAX_FRAME = 64 << 20 };

struct channel {
    /* Set by the owner before channel_open. Either callback may close the channel, but only
     * `on_end` may free it. */
    void *context;
    bool (*on_frame)(void *context, struct frame *frame); /* false: the frame makes no sense */
    void (*on_end)(void *context, bool is_garbled);       /* the channel is closed by then */
    const char *marker; /* if set, input up to this text is not frames, and goes to `preamble` */

    struct buf preamble;
    struct buf outgoing; /* add whole frames, then call channel_flush */

    bool is_open;
    int read_fd;
    int write_fd;
    struct watch *reading;
    struct watch *writing;
    struct buf incoming;
    int pipe_size; /* the last that channel_widen asked for */
};

/* Takes both descriptors, which must be different numbers. */
void channel_open(struct channel *channel, int read_fd, int write_fd);

void channel_flush(struct channel *channel);

/* Lets the pipe, if it is one, hold what is unsent. A user's pipes share a quota, so this is for
 * the few channels that turn out to carry much. */
void channel_widen(struct channel *channel);

/* Drops what is unsent. Accepts a zeroed or a closed channel. */
void channel_close(struct channel *channel);

void channel_free(struct channel *channel);
