#include "virtual/executor/gate.h"

#include "virtual/executor/exports.h"
#include "wire/tpu_protocol.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

/* A rank's parts that nobody has taken yet. A core runs one collective at a time. */
struct visit {
    struct ffi_string group;
    const struct part *next;
    const struct part *end;
    atomic_size_t unfinished;
    sem_t finished;
};

static struct {
    pthread_mutex_t lock;
    struct visit *waiting[TPU_MAX_DEVICES];
    uint64_t arrivals;
    atomic_bool is_halted; /* once set, `halt` never changes */
    struct halt halt;
} gate = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* The visit may be gone by the time this returns. */
static void finish_parts(struct visit *visit, size_t count)
{
    if (atomic_fetch_sub(&visit->unfinished, count) == count)
        sem_post(&visit->finished);
}

static bool waits_for(const struct visit *visit, struct ffi_string group)
{
    return visit && visit->group.size == group.size &&
           memcmp(visit->group.data, group.data, group.size) == 0;
}

/* Takes the next part of every member, if they all wait with the same. */
static bool take_meeting(struct ffi_string group, struct visit **visits, const struct part **parts)
{
    const uint8_t *ranks = (const uint8_t *)group.data;
    for (size_t i = 0; i < group.size; i++) {
        visits[i] = gate.waiting[ranks[i]];
        if (!waits_for(visits[i], group) || visits[i]->next->key != visits[0]->next->key)
            return false;
    }
    for (size_t i = 0; i < group.size; i++) {
        parts[i] = visits[i]->next++;
        if (visits[i]->next == visits[i]->end)
            gate.waiting[ranks[i]] = NULL;
    }
    return true;
}

static void hold_meetings(struct ffi_string group)
{
    struct visit *visits[TPU_MAX_DEVICES];
    const struct part *parts[TPU_MAX_DEVICES];
    while (take_meeting(group, visits, parts)) {
        pthread_mutex_unlock(&gate.lock);
        exchange(parts, group.size);
        for (size_t i = 0; i < group.size; i++)
            finish_parts(visits[i], 1);
        pthread_mutex_lock(&gate.lock);
    }
}

static void wait_for_group(int rank, struct ffi_string group, const struct part *parts,
                           size_t count)
{
    struct visit visit = {.group = group, .next = parts, .end = parts + count, .unfinished = count};
    sem_init(&visit.finished, 0, 0);
    pthread_mutex_lock(&gate.lock);
    gate.arrivals++;
    if (gate.is_halted) {
        finish_parts(&visit, count);
    } else {
        gate.waiting[rank] = &visit;
        hold_meetings(group);
    }
    pthread_mutex_unlock(&gate.lock);
    while (sem_wait(&visit.finished) < 0 && errno == EINTR) {
    }
    sem_destroy(&visit.finished);
}

const struct halt *gate_meet(int rank, struct ffi_string group, const struct part *parts,
                             size_t count)
{
    if (group.size > 1) {
        wait_for_group(rank, group, parts, count);
    } else { /* and a program for one device runs on any, so `rank` may be another's */
        for (const struct part *part = parts; part < parts + count; part++)
            exchange(&part, 1);
    }
    return gate.is_halted ? &gate.halt : NULL;
}

void executor_halt(int code, const char *message)
{
    pthread_mutex_lock(&gate.lock);
    if (!gate.is_halted) {
        gate.halt.code = code;
        snprintf(gate.halt.message, sizeof gate.halt.message, "%s", message);
        gate.is_halted = true;
    }
    for (int rank = 0; rank < TPU_MAX_DEVICES; rank++) {
        struct visit *visit = gate.waiting[rank];
        gate.waiting[rank] = NULL;
        if (visit)
            finish_parts(visit, (size_t)(visit->end - visit->next));
    }
    pthread_mutex_unlock(&gate.lock);
}

uint64_t executor_visit_waiting(executor_visitor *visit)
{
    pthread_mutex_lock(&gate.lock);
    for (int rank = 0; rank < TPU_MAX_DEVICES; rank++) {
        if (gate.waiting[rank])
            visit(rank, &gate.waiting[rank]->group, &gate.waiting[rank]->next->description);
    }
    uint64_t arrivals = gate.arrivals;
    pthread_mutex_unlock(&gate.lock);
    return arrivals;
}
