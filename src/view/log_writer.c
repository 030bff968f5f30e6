#include "view/log_writer.h"

#include "base/arena.h"
#include "base/file.h"
#include "base/task_queue.h"
#include "view/gap.h"

#include <stdlib.h>
#include <string.h>

struct log {
    int fd;
    struct gap gap;
    bool has_failed;
    int untold_failure; /* under the lock */
};

struct log_writer {
    struct task_queue queue;

    pthread_mutex_t lock;
    struct watch *wakeup; /* NULL once stopped */
    size_t backlog;
    size_t untold_count;

    size_t count;
    struct log logs[];
};

struct chunk {
    struct task task;
    struct log_writer *writer;
    struct log *log;
    size_t size;
    char bytes[];
};

static void write_chunk(struct task *task)
{
    struct chunk *chunk = (struct chunk *)task;
    struct log_writer *writer = chunk->writer;
    struct log *log = chunk->log;
    int cause = gap_write(&log->gap, log->fd, chunk->bytes, chunk->size);
    bool is_news = cause && !log->has_failed;
    pthread_mutex_lock(&writer->lock);
    if (is_news) {
        log->has_failed = true;
        log->untold_failure = cause;
        writer->untold_count++;
    }
    writer->backlog -= sizeof *chunk + chunk->size;
    if (writer->wakeup && (is_news || writer->backlog == 0))
        watch_wake(writer->wakeup);
    pthread_mutex_unlock(&writer->lock);
    free(chunk);
}

struct log_writer *log_writer_start(size_t count, loop_callback *on_change, void *context)
{
    struct log_writer *writer = or_abort(calloc(1, sizeof *writer + count * sizeof(struct log)));
    pthread_mutex_init(&writer->lock, NULL);
    writer->wakeup = watch_wakeup(on_change, context);
    writer->count = count;
    for (size_t i = 0; i < count; i++)
        writer->logs[i].fd = -1;
    if (task_queue_start(&writer->queue) != 0)
        or_abort(NULL);
    return writer;
}

void log_writer_adopt(struct log_writer *writer, size_t log, int fd)
{
    writer->logs[log].fd = fd;
}

void log_writer_add(struct log_writer *writer, size_t log, const char *bytes, size_t size)
{
    struct chunk *chunk = or_abort(malloc(sizeof *chunk + size));
    *chunk = (struct chunk){{.run = write_chunk}, writer, &writer->logs[log], size};
    memcpy(chunk->bytes, bytes, size);
    pthread_mutex_lock(&writer->lock);
    writer->backlog += sizeof *chunk + size;
    pthread_mutex_unlock(&writer->lock);
    task_queue_post(&writer->queue, &chunk->task);
}

size_t log_writer_backlog(struct log_writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    size_t backlog = writer->backlog;
    pthread_mutex_unlock(&writer->lock);
    return backlog;
}

int log_writer_take_failure(struct log_writer *writer, size_t *log)
{
    int cause = 0;
    pthread_mutex_lock(&writer->lock);
    for (size_t i = 0; i < writer->count && writer->untold_count > 0 && !cause; i++) {
        cause = writer->logs[i].untold_failure;
        writer->logs[i].untold_failure = 0;
        *log = i;
    }
    writer->untold_count -= cause != 0;
    pthread_mutex_unlock(&writer->lock);
    return cause;
}

void log_writer_stop(struct log_writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    watch_stop(&writer->wakeup);
    bool may_be_stuck = writer->backlog > 0;
    pthread_mutex_unlock(&writer->lock);
    if (may_be_stuck)
        return; /* the thread keeps the writer until the process exits */
    task_queue_finish(&writer->queue);
    for (struct log *log = writer->logs; log < writer->logs + writer->count; log++) {
        gap_write(&log->gap, log->fd, NULL, 0);
        fd_close(&log->fd);
    }
    free(writer);
}
