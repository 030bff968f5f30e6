#include "io/pacemaker.h"

#include "base/arena.h"
#include "base/task_queue.h"

#include <errno.h>
#include <poll.h>
#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>

enum { LONGEST_NAP_MS = 1000 };

struct pacemaker {
    struct pacemaker *next;
    const struct channel *channel; /* only a name: the thread may not look into it */
    int fd;
    int beat_ms;
    struct buf beat;
    bool is_between_frames;
    uint64_t sent_at_ms;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct pacemaker *all;
static bool has_thread;
static sem_t has_started;

/* Once it has started it allocates nothing, so the process may still fork. */
static void *run(UNUSED void *context)
{
    sem_post(&has_started);
    for (;;) {
        int nap_ms = LONGEST_NAP_MS;
        pthread_mutex_lock(&lock);
        uint64_t now_ms = loop_now_ms();
        for (struct pacemaker *one = all; one; one = one->next) {
            bool is_late = now_ms - one->sent_at_ms > (uint64_t)one->beat_ms;
            /* A write this small is whole or nothing. */
            if (is_late && one->is_between_frames &&
                write(one->fd, one->beat.data, one->beat.size) > 0)
                one->sent_at_ms = now_ms;
            if (one->beat_ms / 2 < nap_ms)
                nap_ms = one->beat_ms / 2 + 1;
        }
        pthread_mutex_unlock(&lock);
        poll(NULL, 0, nap_ms);
    }
    return NULL;
}

static struct pacemaker **find(const struct channel *channel)
{
    struct pacemaker **link = &all;
    while (*link && (*link)->channel != channel)
        link = &(*link)->next;
    return link;
}

void pacemaker_start(const struct channel *channel, int type, int beat_ms)
{
    pacemaker_stop(channel);
    struct pacemaker *one = or_abort(malloc(sizeof *one));
    *one = (struct pacemaker){.channel = channel,
                              .fd = channel->write_fd,
                              .beat_ms = beat_ms,
                              .is_between_frames = channel->outgoing.size == 0,
                              .sent_at_ms = loop_now_ms()};
    wire_end(&one->beat, wire_begin(&one->beat, type));
    pthread_mutex_lock(&lock);
    one->next = all;
    all = one;
    pthread_mutex_unlock(&lock);

    /* Without a thread, the loop's own beats still serve. */
    pthread_t thread;
    if (has_thread || sem_init(&has_started, 0, 0) < 0 || thread_start(&thread, run, NULL) != 0)
        return;
    pthread_detach(thread);
    has_thread = true;
    TEMP_FAILURE_RETRY(sem_wait(&has_started));
}

void pacemaker_flush(struct channel *channel)
{
    pthread_mutex_lock(&lock);
    channel_flush(channel);
    struct pacemaker *one = *find(channel);
    if (one) {
        one->is_between_frames = channel->outgoing.size == 0;
        one->sent_at_ms = loop_now_ms();
    }
    pthread_mutex_unlock(&lock);
}

void pacemaker_stop(const struct channel *channel)
{
    pthread_mutex_lock(&lock);
    struct pacemaker **link = find(channel);
    struct pacemaker *one = *link;
    if (one)
        *link = one->next;
    pthread_mutex_unlock(&lock);
    if (one)
        buf_free(&one->beat);
    free(one);
}
