#include "job/orders.h"

#include "wire/lists.h"

enum { ORDERS_FRAME = 1, MIN_PROCESS_SIZE = 16 };

static void put_plan(struct buf *out, const struct plan *plan)
{
    wire_put_strings(out, plan->hosts);
    wire_put_u32(out, plan->runs_python);
    wire_put_u32(out, plan->reports_ranks);
    wire_put_u32(out, plan->may_fork);
    wire_put_u32(out, (uint32_t)plan->devices_per_process);
    wire_put_u32(out, (uint32_t)plan->count);
    for (size_t i = 0; i < plan->count; i++) {
        wire_put_u32(out, (uint32_t)plan->processes[i].host);
        wire_put_u32(out, (uint32_t)plan->processes[i].local_rank);
        wire_put_strings(out, plan->processes[i].argv);
        wire_put_env(out, plan->processes[i].edits,
                     i ? plan->processes[i - 1].edits : (struct env){0});
    }
}

static void take_plan(struct arena *arena, struct frame *frame, struct plan *plan)
{
    plan->hosts = frame_strings(arena, frame);
    plan->runs_python = frame_u32(frame);
    plan->reports_ranks = frame_u32(frame);
    plan->may_fork = frame_u32(frame);
    plan->devices_per_process = (int)frame_u32(frame);
    plan->count = frame_count(frame, MIN_PROCESS_SIZE);
    plan->processes = arena_array(arena, plan->count, sizeof *plan->processes);
    for (size_t i = 0; i < plan->count; i++) {
        struct planned_process *process = &plan->processes[i];
        process->host = (int)frame_u32(frame);
        process->local_rank = (int)frame_u32(frame);
        process->argv = frame_strings(arena, frame);
        process->edits = frame_env(arena, frame, i ? process[-1].edits : (struct env){0});
        frame->malformed |= (size_t)process->host >= plan->hosts.count ||
                            (i > 0 && process->host < process[-1].host) ||
                            process->argv.count < (plan->runs_python ? 2U : 1U);
    }
}

void orders_put(struct buf *out, const struct orders *orders)
{
    size_t start = wire_begin(out, ORDERS_FRAME);
    wire_put_optional(out, orders->record.id);
    wire_put_strings(out, orders->record.command);
    wire_put_optional(out, orders->record.target);
    wire_put_optional(out, orders->log_dir);
    put_plan(out, &orders->plan);
    survey_put_request(out, &orders->survey);
    wire_put_u32(out, (uint32_t)orders->options.grace_ms);
    wire_put_u32(out, (uint32_t)orders->options.preemption_grace_ms);
    wire_put_u32(out, (uint32_t)orders->options.hang_warning_ms);
    wire_put_u32(out, (uint32_t)orders->options.hang_timeout_ms);
    wire_put_u32(out, (uint32_t)orders->options.max_restarts);
    wire_put_u32(out, orders->options.traces);
    wire_put_u32(out, orders->options.trace_file != NULL);
    wire_put_u32(out, (uint32_t)orders->host_timeout_ms);
    wire_put_u32(out, orders->uses_sudo);
    wire_put_u32(out, orders->options.is_quiet);
    for (size_t i = 0; i < orders->plan.hosts.count; i++) {
        wire_put_u32(out, (uint32_t)orders->workers.at[i]);
        wire_put_optional(out, orders->logins[i].destination);
        wire_put_strings(out, orders->logins[i].options);
    }
    wire_put_string(out, orders->known_hosts);
    wire_end(out, start);
}

bool orders_take(struct arena *arena, struct frame *frame, struct orders *orders)
{
    *orders = (struct orders){.options.is_detached = true};
    orders->record.id = frame_optional(arena, frame);
    orders->record.command = frame_strings(arena, frame);
    orders->record.target = frame_optional(arena, frame);
    orders->log_dir = frame_optional(arena, frame);
    take_plan(arena, frame, &orders->plan);
    orders->survey = survey_take_request(arena, frame);
    orders->options.grace_ms = (int)frame_u32(frame);
    orders->options.preemption_grace_ms = (int)frame_u32(frame);
    orders->options.hang_warning_ms = (int)frame_u32(frame);
    orders->options.hang_timeout_ms = (int)frame_u32(frame);
    orders->options.max_restarts = (int)frame_u32(frame);
    orders->options.traces = frame_u32(frame);
    orders->options.trace_file = frame_u32(frame) ? "" : NULL; /* its path is another machine's */
    orders->host_timeout_ms = (int)frame_u32(frame);
    orders->uses_sudo = frame_u32(frame);
    orders->options.is_quiet = frame_u32(frame);
    orders->logins = arena_array(arena, orders->plan.hosts.count, sizeof *orders->logins);
    for (size_t i = 0; i < orders->plan.hosts.count; i++) {
        numbers_push(arena, &orders->workers, (int)frame_u32(frame));
        orders->logins[i].destination = frame_optional(arena, frame);
        orders->logins[i].options = frame_strings(arena, frame);
    }
    orders->known_hosts = arena_strdup(arena, frame_string(frame));
    return frame->type == ORDERS_FRAME && !frame->malformed && orders->plan.count > 0;
}
