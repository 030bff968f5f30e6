/* The connection to the executor.
 *
 * Any thread may send. One thread receives, and never waits for anything but the socket, so a
 * sender cannot deadlock against it. The framework's callbacks run on two further threads: one for
 * completions, one for programs that call the host, which may block for as long as they like. */
#pragma once

#include "base/task_queue.h"
#include "pjrt/calls.h"
#include "wire/wire.h"

struct link;

/* The first member of something that awaits an answer. */
struct request {
    struct task task;
    uint64_t id;
    PJRT_Event *done;  /* completed last; the request owns one reference */
    PJRT_Error *error; /* the outcome, which `finish` may replace */

    /* Optional. Reads the rest of a frame, and its data, on the receiving thread. Returning false
     * means that the stream is broken. */
    bool (*receive)(struct request *request, struct link *link, struct frame *frame);

    /* Optional. Runs once, whatever the outcome, before `done` completes. */
    void (*finish)(struct request *request);

    bool has_host_calls;
    struct request *next_pending;
};

/* Takes the socket, even on failure. */
PJRT_Error *link_create(int socket, struct link **link);

/* Cancels what is pending. Accepts NULL. */
void link_destroy(struct link *link);

/* Reserves `count` consecutive numbers for requests, buffers or programs. */
uint64_t link_take_ids(struct link *link, size_t count);

/* Allocates a zeroed struct of `size` bytes that starts with a request. NULL without memory. */
void *link_new_request(struct link *link, size_t size);

/* Frees a request that was never sent. Accepts NULL. */
void link_discard_request(struct request *request);

/* Sends the frames and takes the request. Every failure arrives through the returned event. */
PJRT_Event *link_request(struct link *link, struct request *request, const struct buf *frames);

/* The same for several requests at once. Their events must have been retained before. */
void link_request_all(struct link *link, struct request *const *requests, size_t count,
                      const struct buf *frames);

/* Sends frames that get no answer, and the data that follows them. */
PJRT_Error *link_send(struct link *link, const struct buf *frames, const void *data, size_t size);

/* Frees a buffer or a program. Small ones wait for the next message. */
void link_free_handle(struct link *link, uint64_t id, size_t bytes);

/* For `receive` alone: reads the data that follows its frame. */
bool link_read_data(struct link *link, void *data, size_t size);

void link_post_host_call(struct link *link, struct task *task);

/* A forked child shares the socket but has none of the threads, so it must leave both alone. */
bool link_is_inherited(const struct link *link);

/* Shows a TPU_NOTE to the user. */
void link_show_note(struct frame *frame);

/* Reads an error code and a message. */
PJRT_Error *link_read_failure(struct frame *frame) __attribute__((returns_nonnull));
