/* The launcher's end of --trace: asks each host for it, keeps what they send, and reports. */
#include "supervisor/attempt_state.h"

#include "base/file.h"
#include "base/text.h"
#include "explain/trace_advice.h"
#include "supervisor/timeline.h"
#include "wire/lists.h"
#include "wire/trace_frames.h"

#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

struct traces {
    uint64_t started_ns;
    int64_t *shifts_ns;         /* for each host, from its clock to the time since the start */
    struct timeline *timelines; /* for each task */
    uint64_t *spans_lost;       /* likewise: those that its agent was too late for */
};

struct traces *traces_open(const struct attempt *attempt)
{
    if (!attempt->spec->trace)
        return NULL;
    size_t tasks = attempt->plan->count;
    struct traces *traces = arena_array(attempt->arena, 1, sizeof *traces);
    *traces = (struct traces){trace_now_ns(),
                              arena_array(attempt->arena, attempt->cluster->count, sizeof(int64_t)),
                              arena_array(attempt->arena, tasks, sizeof(struct timeline)),
                              arena_array(attempt->arena, tasks, sizeof(uint64_t))};
    for (size_t i = 0; i < attempt->cluster->count; i++)
        traces->shifts_ns[i] = INT64_MAX;
    for (size_t i = 0; i < tasks; i++)
        traces->timelines[i].capacity = tasks < TIMELINE_MAX_SPANS ? TIMELINE_MAX_SPANS / tasks : 1;
    return traces;
}

void traces_request(const struct attempt *attempt, struct host *host)
{
    if (!attempt->traces)
        return;
    struct buf *out = &host->channel.outgoing;
    size_t start = wire_begin(out, AGENT_TRACE);
    wire_put_u32(out, attempt->spec->writes_timeline);
    wire_put_optional(out, attempt->plan->runs_python ? host->survey->python : NULL);
    host_send(host, start);
}

/* Every frame is late by its time on the way, so the quickest tells best how the clocks differ. */
static void compare_clocks(struct traces *traces, const struct host *host, uint64_t sent_ns)
{
    int64_t shift_ns = (int64_t)(trace_now_ns() - traces->started_ns - sent_ns);
    if (shift_ns < traces->shifts_ns[host->index])
        traces->shifts_ns[host->index] = shift_ns;
}

bool traces_take(struct attempt *attempt, struct task *task, struct frame *frame)
{
    uint64_t sent_ns = frame_u64(frame);
    size_t count = frame_count(frame, sizeof *task->traces);
    if (!attempt->traces || count > TRACE_MAX_PROCESSES)
        return false;
    compare_clocks(attempt->traces, task->host, sent_ns);
    task->traced_at_ms = sent_ns / 1000000;
    for (; task->trace_count < count; task->trace_count++)
        task->traces =
            arena_grow(attempt->arena, task->traces, task->trace_count, sizeof *task->traces);

    size_t index = (size_t)(task - attempt->tasks);
    attempt->traces->spans_lost[index] = 0;
    for (size_t process = 0; process < count; process++) {
        task->traces[process] = trace_take_counts(frame);
        attempt->traces->spans_lost[index] += frame_u64(frame);
        for (size_t left = frame_count(frame, TRACE_SPAN_WIRE_SIZE); left > 0; left--) {
            struct trace_span span;
            if (trace_take_span(frame, &span))
                timeline_add(&attempt->traces->timelines[index], process, span);
        }
    }
    return true;
}

/* Off a TPU each process may have a client to itself, and only the plan knows its rank. */
static void add_ranks(struct attempt *attempt, const struct task *task, size_t process,
                      struct traced_ranks *ranks)
{
    const struct trace_counts *counts = &task->traces[process];
    const char *known = task->ranks ? task->ranks : env_get(task->planned->edits, "RANK");
    int own_rank = -1;
    if (known && task->trace_count == 1 && (counts->devices == 1 || !counts->names_devices))
        text_to_int(known, 0, INT_MAX, &own_rank);
    traced_ranks_add(attempt->arena, ranks, counts, own_rank);
}

static const char *process_name(struct attempt *attempt, const struct task *task, size_t process)
{
    struct traced_ranks ranks = {0};
    add_ranks(attempt, task, process, &ranks);
    const char *place = arena_printf(attempt->arena, "%s, pid %" PRIu64, host_describe(task->host),
                                     task->traces[process].pid);
    if (ranks.count == 0)
        return place;
    return arena_printf(attempt->arena, "rank%s %s on %s", text_plural((long)ranks.count),
                        traced_ranks_format(attempt->arena, ranks, SIZE_MAX), place);
}

/* Returns how many spans it lacks. */
static uint64_t format_timeline(struct attempt *attempt, struct buf *out)
{
    const struct traces *traces = attempt->traces;
    buf_puts(out, TIMELINE_START "\n{\"ph\":\"M\",\"pid\":0,\"name\":\"slicerun\","
                                 "\"args\":{\"timeline_version\":1}}");
    uint64_t missing = 0;
    size_t id = 0;
    for (size_t i = 0; i < attempt->plan->count; i++) {
        const struct task *task = &attempt->tasks[i];
        for (size_t process = 0; process < task->trace_count; process++) {
            timeline_write(&traces->timelines[i], process, traces->shifts_ns[task->host->index],
                           ++id, process_name(attempt, task, process), out);
        }
        missing += traces->spans_lost[i] + timeline_dropped(&traces->timelines[i]);
    }
    buf_puts(out, "\n]}\n");
    return missing;
}

static int save(const char *path, const struct buf *text, struct error *err)
{
    if (text->failed)
        return error_set(err, "there is not enough memory to write %s", path);
    bool is_special = access(path, F_OK) == 0 && !file_is_regular(path);
    return (is_special ? file_write : file_replace)(path, text->data, text->size, err);
}

/* A timeline that cannot go where it was asked for is not lost with the job's work. */
static void write_timeline(struct attempt *attempt)
{
    SCOPED_BUF text = {0};
    uint64_t missing = format_timeline(attempt, &text);
    const char *path = attempt->spec->trace_file;
    const char *with_logs =
        arena_printf(attempt->arena, "%s/timeline.json", attempt->supervision->log_folder);
    struct error err;
    int result = path ? save(path, &text, &err) : -1;
    if (result < 0 && path)
        console_say(attempt->console, "warning: %s", err.message);
    if (result < 0) {
        path = with_logs;
        result = save(path, &text, &err);
    }
    if (result < 0) {
        console_say(attempt->console, "warning: %s", err.message);
        return;
    }
    console_say(attempt->console, "the timeline is in %s; open it in Perfetto", path);
    if (missing)
        console_say(attempt->console, "it leaves out %" PRIu64 " events, to keep its size",
                    missing);
}

void traces_report(struct attempt *attempt)
{
    if (!attempt->traces || attempt->cause == CAUSE_TASK_REFUSED)
        return;
    struct traced_ranks ranks = {0};
    for (size_t i = 0; i < attempt->plan->count; i++) {
        for (size_t process = 0; process < attempt->tasks[i].trace_count; process++)
            add_ranks(attempt, &attempt->tasks[i], process, &ranks);
    }
    if (ranks.count == 0)
        console_say(attempt->console, "trace: no process opened a device");
    else
        console_say(attempt->console, "trace:%s", trace_table(attempt->arena, ranks));
    struct strings advice = trace_advise(attempt->arena, ranks);
    for (size_t i = 0; i < advice.count; i++)
        console_say(attempt->console, "advice: %s", advice.items[i]);
    if (attempt->spec->writes_timeline)
        write_timeline(attempt);
}

void traces_close(struct attempt *attempt)
{
    for (size_t i = 0; attempt->traces && i < attempt->plan->count; i++)
        timeline_free(&attempt->traces->timelines[i]);
}
