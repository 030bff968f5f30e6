#include "supervisor/timeline.h"

#include "base/escape.h"

#include <inttypes.h>
#include <stdlib.h>

/* Spans of one track must not overlap, so each activity has one, and then each device. */
enum { TRACKS = TRACE_ACTIVITIES + TRACE_MAX_DEVICES };

static const char *const ACTIVITIES[TRACE_ACTIVITIES] = {
    [TRACE_OPEN] = "open", [TRACE_COMPILE] = "compile", [TRACE_WAIT] = "wait"};

struct timeline_entry {
    struct trace_span span;
    size_t process;
};

static struct timeline_entry *place_of(const struct timeline *timeline, uint64_t number)
{
    size_t fixed = timeline->capacity / 2;
    return &timeline
                ->entries[number < fixed ? number
                                         : fixed + (number - fixed) % (timeline->capacity - fixed)];
}

void timeline_add(struct timeline *timeline, size_t process, struct trace_span span)
{
    if (!timeline->entries)
        timeline->entries = or_abort(calloc(timeline->capacity, sizeof *timeline->entries));
    *place_of(timeline, timeline->added++) = (struct timeline_entry){span, process};
}

uint64_t timeline_dropped(const struct timeline *timeline)
{
    return timeline->added > timeline->capacity ? timeline->added - timeline->capacity : 0;
}

struct writer {
    struct buf *out;
    size_t id;
    int64_t shift_ns;
    bool is_named[TRACKS];
    uint64_t free_at_ns[TRACKS];
};

/* Perfetto takes a thread's number to be unique among all processes. */
static void begin_event(const struct writer *writer, char phase, int track)
{
    buf_printf(writer->out, ",\n{\"ph\":\"%c\",\"pid\":%zu,\"tid\":%zu", phase,
               writer->id * (TRACKS + 1), writer->id * (TRACKS + 1) + (size_t)(track + 1));
}

static void put_time(const struct writer *writer, const char *key, uint64_t ns)
{
    buf_printf(writer->out, ",\"%s\":%" PRIu64 ".%03" PRIu64, key, ns / 1000, ns % 1000);
}

static void name_track(struct writer *writer, int track)
{
    writer->is_named[track] = true;
    begin_event(writer, 'M', track);
    buf_puts(writer->out, ",\"name\":\"thread_name\",\"args\":{\"name\":");
    if (track < TRACE_ACTIVITIES)
        buf_printf(writer->out, "\"%s\"}}", ACTIVITIES[track]);
    else
        buf_printf(writer->out, "\"device %d\"}}", track - TRACE_ACTIVITIES);
}

static void write_hbm(const struct writer *writer, const struct trace_span *span)
{
    begin_event(writer, 'C', -1);
    put_time(writer, "ts", span->begin_ns + (uint64_t)writer->shift_ns);
    buf_printf(writer->out, ",\"name\":\"HBM\",\"args\":{\"bytes\":%" PRIu64 "}}", span->value);
}

/* A device runs one program at a time, so one that was launched early waited for the last. */
static void write_span(struct writer *writer, const struct trace_span *span)
{
    int track = span->kind == TRACE_RUN ? TRACE_ACTIVITIES + span->device : span->kind;
    if (!writer->is_named[track])
        name_track(writer, track);
    uint64_t *free_at_ns = &writer->free_at_ns[track];
    uint64_t begin_ns = span->begin_ns > *free_at_ns ? span->begin_ns : *free_at_ns;
    *free_at_ns = span->end_ns > begin_ns ? span->end_ns : begin_ns;

    begin_event(writer, 'X', track);
    put_time(writer, "ts", begin_ns + (uint64_t)writer->shift_ns);
    put_time(writer, "dur", *free_at_ns - begin_ns);
    if (track >= TRACE_ACTIVITIES)
        buf_printf(writer->out, ",\"name\":\"program %" PRIu64 "\"}", span->value);
    else
        buf_printf(writer->out, ",\"name\":\"%s%s\"}", ACTIVITIES[track],
                   span->is_unfinished ? " (unfinished)" : "");
}

void timeline_write(const struct timeline *timeline, size_t process, int64_t shift_ns, size_t id,
                    const char *name, struct buf *out)
{
    struct writer writer = {.out = out, .id = id, .shift_ns = shift_ns};
    begin_event(&writer, 'M', -1);
    buf_puts(out, ",\"name\":\"process_name\",\"args\":{\"name\":");
    escape_json(out, name);
    buf_puts(out, "}}");

    uint64_t dropped = timeline_dropped(timeline);
    for (uint64_t i = 0; i < timeline->added - dropped; i++) {
        const struct timeline_entry *entry =
            place_of(timeline, i < timeline->capacity / 2 ? i : i + dropped);
        if (entry->process == process && entry->span.kind == TRACE_HBM)
            write_hbm(&writer, &entry->span);
        else if (entry->process == process)
            write_span(&writer, &entry->span);
    }
}

void timeline_free(struct timeline *timeline)
{
    free(timeline->entries);
    timeline->entries = NULL;
}
