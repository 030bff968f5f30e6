#include "agent/tracing.h"

#include "base/file.h"
#include "io/pacemaker.h"
#include "wire/agent_protocol.h"
#include "wire/lists.h"
#include "wire/trace_frames.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    REPORT_INTERVAL_MS = 1000,
    MAX_BACKLOG = 4 << 20, /* unsent bytes beyond which spans are left in their rings */
};

struct reader {
    uint64_t spans_read;
    uint64_t spans_lost;
    uint64_t ended_ns; /* when its process was found to have gone, or 0 */
};

struct share {
    int fd;
    struct trace_memory *memory; /* NULL if its task could not be traced */
    struct reader readers[TRACE_MAX_PROCESSES];
};

struct tracing {
    struct arena arena;
    bool wants_spans;
    const char *python;
    struct channel *channel;
    struct share *shares;
    size_t count;
    struct watch *timer;
};

/* The process goes on writing meanwhile, so what it may have overtaken is dropped. */
static void take_spans(const struct trace_slot *slot, struct reader *reader, struct buf *spans)
{
    uint64_t written = slot->spans_written;
    if (written - reader->spans_read > TRACE_RING_SIZE) {
        reader->spans_lost += written - TRACE_RING_SIZE - reader->spans_read;
        reader->spans_read = written - TRACE_RING_SIZE;
    }
    for (; reader->spans_read != written; reader->spans_read++) {
        struct trace_span span = slot->ring[reader->spans_read % TRACE_RING_SIZE];
        atomic_thread_fence(memory_order_acquire);
        if (slot->spans_written - reader->spans_read < TRACE_RING_SIZE)
            trace_put_span(spans, &span);
        else
            reader->spans_lost++;
    }
}

/* What a process was doing when it died is the most telling part of its timeline. */
static void take_unfinished(const struct trace_slot *slot, uint64_t now_ns, struct buf *spans)
{
    for (int kind = 0; kind < TRACE_ACTIVITIES; kind++) {
        struct trace_span span = {slot->since_ns[kind], now_ns, .kind = (uint16_t)kind,
                                  .is_unfinished = true};
        if (span.begin_ns)
            trace_put_span(spans, &span);
    }
}

static bool has_gone(uint64_t pid)
{
    return pid && kill((pid_t)pid, 0) < 0 && errno == ESRCH;
}

static void put_process(const struct tracing *tracing, const struct trace_slot *slot,
                        struct reader *reader, uint64_t now_ns)
{
    struct buf *out = &tracing->channel->outgoing;
    bool has_just_ended = !reader->ended_ns && has_gone(slot->counts.pid);
    if (has_just_ended)
        reader->ended_ns = now_ns;
    struct trace_counts counts =
        trace_slot_read(slot, reader->ended_ns ? reader->ended_ns : now_ns);
    if (reader->ended_ns) {
        counts.has_ended = true;
        counts.opening = counts.compiling = counts.waiting = 0;
    }
    SCOPED_BUF spans = {0};
    if (tracing->wants_spans && (out->size < MAX_BACKLOG || has_just_ended))
        take_spans(slot, reader, &spans);
    if (tracing->wants_spans && has_just_ended)
        take_unfinished(slot, now_ns, &spans);
    trace_put_counts(out, &counts);
    wire_put_u64(out, reader->spans_lost);
    wire_put_u32(out, (uint32_t)(spans.size / TRACE_SPAN_WIRE_SIZE));
    buf_append(out, buf_text(&spans), spans.size - spans.size % TRACE_SPAN_WIRE_SIZE);
}

void tracing_report(struct tracing *tracing, size_t task)
{
    if (!tracing || !tracing->shares[task].memory || !tracing->channel->is_open)
        return;
    struct share *share = &tracing->shares[task];
    uint64_t claimed = share->memory->claimed;
    uint32_t count = claimed < TRACE_MAX_PROCESSES ? (uint32_t)claimed : TRACE_MAX_PROCESSES;
    uint64_t now_ns = trace_now_ns();

    struct buf *out = &tracing->channel->outgoing;
    size_t start = wire_begin(out, AGENT_TRACED);
    wire_put_u32(out, (uint32_t)task);
    wire_put_u64(out, now_ns);
    wire_put_u32(out, count);
    for (uint32_t i = 0; i < count; i++)
        put_process(tracing, &share->memory->slots[i], &share->readers[i], now_ns);
    wire_end(out, start);
    pacemaker_flush(tracing->channel);
}

static void report_all(void *context)
{
    struct tracing *tracing = context;
    for (size_t i = 0; i < tracing->count; i++)
        tracing_report(tracing, i);
}

struct tracing *tracing_open(struct frame *frame, struct channel *channel)
{
    struct tracing *tracing = or_abort(malloc(sizeof *tracing));
    *tracing = (struct tracing){.wants_spans = frame_u32(frame), .channel = channel};
    tracing->python = frame_optional(&tracing->arena, frame);
    tracing->timer = watch_timer(REPORT_INTERVAL_MS, report_all, tracing);
    return tracing;
}

static int create_share(struct share *share, bool wants_spans, struct error *err)
{
    share->fd = memfd_create("slicerun-trace", MFD_CLOEXEC);
    void *mapped = MAP_FAILED;
    if (share->fd >= 0 && ftruncate(share->fd, sizeof *share->memory) == 0)
        mapped =
            mmap(NULL, sizeof *share->memory, PROT_READ | PROT_WRITE, MAP_SHARED, share->fd, 0);
    if (mapped == MAP_FAILED) {
        fd_close(&share->fd);
        return error_errno(err, "--trace cannot make its shared memory");
    }
    share->memory = mapped;
    share->memory->magic = TRACE_MEMORY_MAGIC;
    share->memory->wants_spans = wants_spans;
    return 0;
}

int tracing_prepare(struct tracing *tracing, struct env *edits, struct error *err)
{
    if (!tracing)
        return 0;
    tracing->shares =
        arena_grow(&tracing->arena, tracing->shares, tracing->count, sizeof *tracing->shares);
    struct share *share = &tracing->shares[tracing->count++];
    if (traced_plugin_insert(&tracing->arena, tracing->python, edits, err) < 0 ||
        create_share(share, tracing->wants_spans, err) < 0)
        return -1;
    /* A path and not a descriptor, since Python closes those in the processes that it spawns. */
    env_set(&tracing->arena, edits, TRACE_MEMORY_VARIABLE,
            arena_printf(&tracing->arena, "/proc/%d/fd/%d", getpid(), share->fd));
    return 0;
}

void tracing_close(struct tracing **owner)
{
    struct tracing *tracing = *owner;
    if (!tracing)
        return;
    report_all(tracing);
    watch_stop(&tracing->timer);
    for (size_t i = 0; i < tracing->count; i++) {
        if (tracing->shares[i].memory) {
            munmap(tracing->shares[i].memory, sizeof *tracing->shares[i].memory);
            fd_close(&tracing->shares[i].fd);
        }
    }
    arena_free(&tracing->arena);
    free(tracing);
    *owner = NULL;
}
