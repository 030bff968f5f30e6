#include "view/printer.h"

#include "base/arena.h"
#include "base/task_queue.h"
#include "view/gap.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* In a queue, each of these is followed by its bytes. */
struct piece {
    int fd;
    size_t size;
};

struct printer {
    pthread_t thread;
    int doorbell;
    bool forgives;

    pthread_mutex_t lock;
    struct watch *wakeup; /* NULL once stopped */
    struct buf queue;
    size_t backlog;
    int failure;
};

static int write_batch(const struct buf *batch, struct gap gaps[2], int failure)
{
    for (size_t at = 0; at < batch->size;) {
        struct piece piece;
        memcpy(&piece, batch->data + at, sizeof piece);
        at += sizeof piece;
        int cause =
            gap_write(&gaps[piece.fd == STDERR_FILENO], piece.fd, batch->data + at, piece.size);
        if (piece.fd == STDOUT_FILENO && !failure)
            failure = cause;
        at += piece.size;
    }
    return failure;
}

/* Also notices a reader that has gone while the job is silent. */
static int await_work(const struct printer *printer, int failure)
{
    struct pollfd polls[] = {{.fd = printer->doorbell, .events = POLLIN},
                             {.fd = failure ? -1 : STDOUT_FILENO}};
    eventfd_t rings;
    if (poll(polls, COUNT_OF(polls), -1) > 0 && polls[0].revents)
        eventfd_read(printer->doorbell, &rings);
    return polls[1].revents ? EPIPE : failure;
}

static void *run(void *context)
{
    struct printer *printer = context;
    SCOPED_BUF batch = {0};
    struct gap gaps[2] = {0};
    int failure = 0;
    for (bool is_running = true; is_running;) {
        failure = await_work(printer, failure);
        pthread_mutex_lock(&printer->lock);
        struct buf emptied = batch;
        batch = printer->queue;
        printer->queue = emptied;
        pthread_mutex_unlock(&printer->lock);

        failure = write_batch(&batch, gaps, failure);
        if (printer->forgives && gaps[0].bytes == 0)
            failure = 0;

        pthread_mutex_lock(&printer->lock);
        printer->backlog -= batch.size;
        printer->failure = failure;
        is_running = printer->wakeup;
        if (is_running)
            watch_wake(printer->wakeup);
        pthread_mutex_unlock(&printer->lock);
        buf_truncate(&batch, 0);
    }
    gap_write(&gaps[0], STDOUT_FILENO, NULL, 0);
    gap_write(&gaps[1], STDERR_FILENO, NULL, 0);
    return NULL;
}

struct printer *printer_start(bool forgives, loop_callback *on_change, void *context)
{
    struct printer *printer = or_abort(calloc(1, sizeof *printer));
    pthread_mutex_init(&printer->lock, NULL);
    printer->forgives = forgives;
    printer->wakeup = watch_wakeup(on_change, context);
    printer->doorbell = eventfd(0, EFD_CLOEXEC);
    if (printer->doorbell < 0 || thread_start(&printer->thread, run, printer) != 0)
        or_abort(NULL);
    return printer;
}

static void enqueue(struct printer *printer, int fd, const struct buf *text)
{
    struct piece piece = {fd, text->size};
    pthread_mutex_lock(&printer->lock);
    bool was_empty = printer->queue.size == 0;
    buf_append(&printer->queue, &piece, sizeof piece);
    buf_append(&printer->queue, buf_text(text), text->size);
    if (printer->queue.failed || text->failed)
        or_abort(NULL);
    printer->backlog += sizeof piece + text->size;
    pthread_mutex_unlock(&printer->lock);
    if (was_empty)
        eventfd_write(printer->doorbell, 1);
}

void printer_write(struct printer *printer, int fd, struct buf *text)
{
    if (text->size > 0)
        enqueue(printer, fd, text);
    buf_truncate(text, 0);
}

void printer_mark_gap(struct printer *printer)
{
    if (printer->forgives)
        enqueue(printer, STDOUT_FILENO, &(struct buf){0});
}

size_t printer_backlog(struct printer *printer)
{
    pthread_mutex_lock(&printer->lock);
    size_t backlog = printer->backlog;
    pthread_mutex_unlock(&printer->lock);
    return backlog;
}

int printer_failure(struct printer *printer)
{
    pthread_mutex_lock(&printer->lock);
    int failure = printer->failure;
    pthread_mutex_unlock(&printer->lock);
    return failure;
}

void printer_stop(struct printer *printer)
{
    pthread_mutex_lock(&printer->lock);
    watch_stop(&printer->wakeup);
    bool may_be_stuck = printer->backlog > 0;
    pthread_mutex_unlock(&printer->lock);
    eventfd_write(printer->doorbell, 1);
    if (may_be_stuck) {
        pthread_detach(printer->thread); /* it keeps the printer until the process exits */
        return;
    }
    pthread_join(printer->thread, NULL);
    close(printer->doorbell);
    buf_free(&printer->queue);
    free(printer);
}
