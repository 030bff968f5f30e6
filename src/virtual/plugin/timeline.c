#include "virtual/plugin/timeline.h"

#include "base/protobuf.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* The fields of XLA's xplane.proto. */
enum { SPACE_PLANES = 1 };
enum { PLANE_ID = 1, PLANE_NAME, PLANE_LINES, PLANE_EVENT_NAMES };
enum { LINE_NAME = 2, LINE_START_NS, LINE_EVENTS };
enum { EVENT_NAME_ID = 1, EVENT_OFFSET_PS, EVENT_DURATION_PS };
enum { NAME_ID = 1, NAME_TEXT };
enum { ENTRY_KEY = 1, ENTRY_VALUE };

enum { NS_PER_SECOND = 1000000000, PS_PER_NS = 1000 };

struct span {
    struct span *next;
    int device;
    int64_t queued_ns;
    int64_t ended_ns;
    char program[];
};

static atomic_bool is_recording;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct span *ended; /* in the order in which they did */
static struct span **last = &ended;

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

void timeline_start(void)
{
    is_recording = true;
}

void timeline_stop(void)
{
    is_recording = false;
}

struct span *timeline_begin(int device, const char *program)
{
    struct span *span = is_recording ? malloc(sizeof *span + strlen(program) + 1) : NULL;
    if (span) {
        *span = (struct span){.device = device, .queued_ns = now_ns()};
        memcpy(span->program, program, strlen(program) + 1);
    }
    return span;
}

void timeline_end(struct span *span)
{
    if (!span || !is_recording) {
        free(span);
        return;
    }
    pthread_mutex_lock(&lock);
    span->ended_ns = now_ns();
    *last = span;
    last = &span->next;
    pthread_mutex_unlock(&lock);
}

static void put_name(struct buf *plane, int64_t id, const char *text)
{
    SCOPED_BUF name = {0};
    proto_put_number(&name, NAME_ID, id);
    proto_put_text(&name, NAME_TEXT, text);
    SCOPED_BUF entry = {0};
    proto_put_number(&entry, ENTRY_KEY, id);
    proto_put_message(&entry, ENTRY_VALUE, &name);
    proto_put_message(plane, PLANE_EVENT_NAMES, &entry);
}

static void put_event(struct buf *line, int64_t id, int64_t offset_ns, int64_t duration_ns)
{
    SCOPED_BUF event = {0};
    proto_put_number(&event, EVENT_NAME_ID, id);
    proto_put_number(&event, EVENT_OFFSET_PS, offset_ns * PS_PER_NS);
    proto_put_number(&event, EVENT_DURATION_PS, duration_ns * PS_PER_NS);
    proto_put_message(line, LINE_EVENTS, &event);
}

/* Takes the first one's device out of `spans`. A launch starts when the one before it has ended. */
static void put_plane(struct buf *out, struct span **spans)
{
    int device = (*spans)->device;
    int64_t first_ns = (*spans)->queued_ns;
    SCOPED_BUF plane = {0};
    SCOPED_BUF line = {0};
    proto_put_text(&line, LINE_NAME, "XLA Modules");
    proto_put_number(&line, LINE_START_NS, first_ns);
    for (int64_t id = 1, idle_ns = first_ns; *spans;) {
        struct span *span = *spans;
        if (span->device != device) {
            spans = &span->next;
            continue;
        }
        int64_t started_ns = span->queued_ns > idle_ns ? span->queued_ns : idle_ns;
        put_name(&plane, id, span->program);
        put_event(&line, id++, started_ns - first_ns, span->ended_ns - started_ns);
        idle_ns = span->ended_ns;
        *spans = span->next;
        free(span);
    }
    char name[sizeof "/device:TPU:-2147483648"];
    snprintf(name, sizeof name, "/device:TPU:%d", device);
    proto_put_number(&plane, PLANE_ID, device);
    proto_put_text(&plane, PLANE_NAME, name);
    proto_put_message(&plane, PLANE_LINES, &line);
    proto_put_message(out, SPACE_PLANES, &plane);
}

void timeline_collect(struct buf *out)
{
    pthread_mutex_lock(&lock);
    while (ended)
        put_plane(out, &ended);
    last = &ended;
    pthread_mutex_unlock(&lock);
}
