#include "virtual/plugin/link.h"

#include "base/file.h"
#include "pjrt/failure.h"
#include "virtual/plugin/event.h"
#include "wire/lanes.h"
#include "wire/tpu_protocol.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MAX_DEFERRED_BYTES = 1 << 20 };

struct link {
    int socket;
    struct lanes *lanes;
    pid_t owner;
    atomic_uint_fast64_t last_id;
    bool has_receiver;
    pthread_t receiver;
    struct task_queue completions;
    struct task_queue host_calls;

    pthread_mutex_t send_lock; /* held while writing, so the receiver must never take it */

    pthread_mutex_t lock; /* guards the rest */
    struct request *pending;
    struct request **last_pending;
    PJRT_Error *halt;
    struct buf freed_ids;
    size_t freed_bytes;
};

bool link_is_inherited(const struct link *link)
{
    return getpid() != link->owner;
}

PJRT_Error *link_read_failure(struct frame *frame)
{
    PJRT_Error_Code code = (PJRT_Error_Code)frame_u32(frame);
    const char *message = frame_string(frame);
    return failure_create(code ? code : PJRT_Error_Code_UNKNOWN, "%s", message);
}

static PJRT_Error *used_after_fork(void)
{
    return failure_create(PJRT_Error_Code_FAILED_PRECONDITION,
                          "The TPU was opened before this process was forked, and belongs to its "
                          "parent. Keep tensors on the CPU in forked workers.");
}

static PJRT_Error *connection_lost(void)
{
    return failure_create(PJRT_Error_Code_UNAVAILABLE, "The virtual TPU has shut down.");
}

void link_show_note(struct frame *frame)
{
    dprintf(STDERR_FILENO, "virtual TPU: %s\n", frame_string(frame));
}

uint64_t link_take_ids(struct link *link, size_t count)
{
    return atomic_fetch_add(&link->last_id, count) + 1;
}

void link_discard_request(struct request *request)
{
    if (request)
        event_release(request->done);
    free(request);
}

static void complete_request(struct task *task)
{
    struct request *request = (struct request *)task;
    if (request->finish)
        request->finish(request);
    event_complete(request->done, request->error);
    link_discard_request(request);
}

/* A framework frees a launch's callbacks once it is complete, and one that failed may have calls
 * still queued. */
static void post_completion(struct link *link, struct request *request)
{
    bool must_wait = request->error && request->has_host_calls;
    task_queue_post(must_wait ? &link->host_calls : &link->completions, &request->task);
}

void *link_new_request(struct link *link, size_t size)
{
    struct request *request = calloc(1, size);
    PJRT_Event *done = request ? event_create() : NULL;
    if (!done) {
        free(request);
        return NULL;
    }
    request->task.run = complete_request;
    request->id = link_take_ids(link, 1);
    request->done = done;
    return request;
}

/* Answers come nearly in order, so the search ends near the front. */
static struct request *find_pending(struct link *link, uint64_t id, bool remove)
{
    pthread_mutex_lock(&link->lock);
    struct request **place = &link->pending;
    while (*place && (*place)->id != id)
        place = &(*place)->next_pending;
    struct request *request = *place;
    if (request && remove) {
        *place = request->next_pending;
        if (!*place)
            link->last_pending = place;
    }
    pthread_mutex_unlock(&link->lock);
    return request;
}

static bool receive_for_request(struct link *link, struct frame *frame)
{
    bool is_last =
        frame->type == TPU_DONE || frame->type == TPU_STAND_IN || frame->type == TPU_FAILED;
    struct request *request = find_pending(link, frame_u64(frame), is_last);
    if (!request)
        return false;

    bool is_intact = true;
    if (frame->type == TPU_FAILED)
        request->error = link_read_failure(frame);
    else if (request->receive)
        is_intact = request->receive(request, link, frame);

    if (is_last) {
        if (!is_intact)
            request->error = connection_lost();
        post_completion(link, request);
    }
    return is_intact;
}

static PJRT_Error *receive_until_halted(struct link *link)
{
    SCOPED_BUF storage = {0};
    struct frame frame;
    while (wire_receive(link->socket, &storage, &frame) == 0) {
        if (frame.type == TPU_HALT)
            return link_read_failure(&frame);
        if (frame.type == TPU_NOTE)
            link_show_note(&frame);
        else if (!receive_for_request(link, &frame))
            break;
    }
    return connection_lost();
}

/* Releases any thread that sends or receives. */
static void shut_down(struct link *link)
{
    shutdown(link->socket, SHUT_RDWR);
    if (link->lanes)
        lanes_shut_down(link->lanes);
}

static void *receive(void *argument)
{
    struct link *link = argument;
    PJRT_Error *halt = receive_until_halted(link);

    pthread_mutex_lock(&link->lock);
    link->halt = halt;
    struct request *request = link->pending;
    link->pending = NULL;
    pthread_mutex_unlock(&link->lock);

    shut_down(link);
    while (request) {
        struct request *next = request->next_pending;
        request->error = failure_copy(halt);
        post_completion(link, request);
        request = next;
    }
    return NULL;
}

PJRT_Error *link_create(int socket, struct link **link)
{
    struct link *created = malloc(sizeof *created);
    if (!created) {
        close(socket);
        return failure_out_of_memory();
    }
    *created = (struct link){.socket = socket,
                             .owner = getpid(),
                             .send_lock = PTHREAD_MUTEX_INITIALIZER,
                             .lock = PTHREAD_MUTEX_INITIALIZER,
                             .last_pending = &created->pending};

    created->lanes = lanes_accept(socket);
    int cause = created->lanes ? task_queue_start(&created->completions) : errno;
    if (cause == 0)
        cause = task_queue_start(&created->host_calls);
    if (cause == 0)
        cause = thread_start(&created->receiver, receive, created);
    if (cause != 0) {
        link_destroy(created);
        return failure_create(PJRT_Error_Code_RESOURCE_EXHAUSTED,
                              "The virtual TPU cannot connect to its executor: %s",
                              strerror(cause));
    }
    created->has_receiver = true;
    *link = created;
    return NULL;
}

void link_destroy(struct link *link)
{
    if (!link)
        return;
    shut_down(link);
    if (link->has_receiver)
        pthread_join(link->receiver, NULL);
    task_queue_finish(&link->completions);
    task_queue_finish(&link->host_calls);
    close(link->socket);
    lanes_destroy(link->lanes);
    failure_destroy(link->halt);
    buf_free(&link->freed_ids);
    free(link);
}

static void take_deferred_frees(struct link *link, struct buf *out)
{
    if (link->freed_ids.size == 0)
        return;
    size_t start = wire_begin(out, TPU_FREE);
    wire_put_u32(out, (uint32_t)(link->freed_ids.size / sizeof(uint64_t)));
    buf_append(out, link->freed_ids.data, link->freed_ids.size);
    wire_end(out, start);
    buf_truncate(&link->freed_ids, 0);
    link->freed_bytes = 0;
}

static bool send_data(struct link *link, const void *data, size_t size)
{
    return size < LANES_MIN_BYTES ? wire_send(link->socket, data, size) == 0
                                  : lanes_send(link->lanes, data, size);
}

/* An error means that no request was registered. A write that fails is none: the receiver is
 * about to learn why, and fails all that is pending and all that comes later. */
static PJRT_Error *transmit(struct link *link, struct request *const *requests, size_t count,
                            const struct buf *frames, const void *data, size_t size)
{
    if (link_is_inherited(link))
        return used_after_fork();
    if (frames->failed)
        return failure_out_of_memory();

    SCOPED_BUF frees = {0};
    pthread_mutex_lock(&link->lock);
    PJRT_Error *error = failure_copy(link->halt);
    for (size_t i = 0; !error && i < count; i++) {
        *link->last_pending = requests[i];
        link->last_pending = &requests[i]->next_pending;
    }
    take_deferred_frees(link, &frees);
    pthread_mutex_unlock(&link->lock);
    if (error)
        return error;

    /* One write wakes the executor once. */
    if (frees.size > 0 && frames->size > 0)
        buf_append(&frees, frames->data, frames->size);
    const struct buf *all = frees.size > 0 && !frees.failed ? &frees : frames;
    pthread_mutex_lock(&link->send_lock);
    if (wire_send(link->socket, all->data, all->size) < 0 || !send_data(link, data, size))
        shut_down(link);
    pthread_mutex_unlock(&link->send_lock);
    return NULL;
}

void link_request_all(struct link *link, struct request *const *requests, size_t count,
                      const struct buf *frames)
{
    PJRT_Error *error = transmit(link, requests, count, frames, NULL, 0);
    for (size_t i = 0; error && i < count; i++) {
        requests[i]->error = failure_copy(error);
        complete_request(&requests[i]->task);
    }
    failure_destroy(error);
}

PJRT_Event *link_request(struct link *link, struct request *request, const struct buf *frames)
{
    PJRT_Event *done = event_retain(request->done);
    link_request_all(link, &request, 1, frames);
    return done;
}

PJRT_Error *link_send(struct link *link, const struct buf *frames, const void *data, size_t size)
{
    return transmit(link, NULL, 0, frames, data, size);
}

void link_free_handle(struct link *link, uint64_t id, size_t bytes)
{
    if (link_is_inherited(link))
        return;
    pthread_mutex_lock(&link->lock);
    if (buf_reserve(&link->freed_ids, sizeof id))
        wire_put_u64(&link->freed_ids, id);
    link->freed_bytes += bytes + sizeof id;
    bool is_due = link->freed_bytes > MAX_DEFERRED_BYTES;
    pthread_mutex_unlock(&link->lock);
    if (is_due)
        failure_destroy(link_send(link, &(struct buf){0}, NULL, 0));
}

bool link_read_data(struct link *link, void *data, size_t size)
{
    return size < LANES_MIN_BYTES ? fd_read_exactly(link->socket, data, size) == 0
                                  : lanes_receive(link->lanes, data, size);
}

void link_post_host_call(struct link *link, struct task *task)
{
    task_queue_post(&link->host_calls, task);
}
