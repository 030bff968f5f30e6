#include "launch/traces.h"

#include "wire/lists.h"
#include "wire/trace_frames.h"

void traces_request(const struct job *job, struct host *host)
{
    if (!job->options->traces)
        return;
    struct buf *out = &host->channel.outgoing;
    size_t start = wire_begin(out, AGENT_TRACE);
    wire_put_u32(out, false);
    wire_put_optional(out, job->plan->runs_python ? host->survey->python : NULL);
    host_send(host, start);
}

bool traces_take(struct job *job, struct job_task *task, struct frame *frame)
{
    frame_u64(frame);
    size_t count = frame_count(frame, sizeof *task->traces);
    if (!job->options->traces || count > TRACE_MAX_PROCESSES)
        return false;
    for (; task->trace_count < count; task->trace_count++)
        task->traces =
            arena_grow(job->arena, task->traces, task->trace_count, sizeof *task->traces);
    for (size_t i = 0; i < count; i++) {
        task->traces[i] = trace_take_counts(frame);
        frame_u64(frame);
        frame_u32(frame);
    }
    return true;
}
