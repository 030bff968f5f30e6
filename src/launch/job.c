#include "launch/job_state.h"

#include "base/text.h"
#include "io/process.h"
#include "launch/device_use.h"
#include "launch/traces.h"
#include "launch/view.h"
#include "launch/watchdog.h"
#include "plan/surprise.h"
#include "wire/lists.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_BACKLOG = 1 << 20,       /* printed text beyond which no more output is asked for */
    MAX_WINDOW = 1 << 20,        /* output on its way from one host */
    ALL_WINDOWS = 16 << 20,      /* and from all of them */
    UNKILLABLE_AFTER_MS = 30000, /* a process that maps much memory takes seconds to die */
    SAME_REQUEST_MS = 50,
    LAST_WORDS_MS = 500, /* how long an interrupted job waits for a slow reader */
};

static void set_deadline(struct job *job, uint64_t ms, loop_callback *callback)
{
    watch_stop(&job->deadline);
    job->deadline = watch_timer(ms, callback, job);
}

static void on_last_words_over(UNUSED void *context)
{
    loop_stop();
}

static void on_stop_overdue(void *context)
{
    struct job *job = context;
    job->is_overdue = true;
    for (size_t i = 0; i < job->cluster->count; i++) {
        if (job->hosts[i].is_busy)
            host_give_up(&job->cluster->hosts[i],
                         "it still has processes that SIGKILL has not ended");
    }
}

static void stop_everywhere(struct job *job, int signal, int grace_ms)
{
    job->is_stopping = true;
    for (size_t i = 0; i < job->cluster->count; i++) {
        struct host *host = &job->cluster->hosts[i];
        if (!job->hosts[i].is_busy)
            continue;
        /* A worker that has announced its failure is left to run its exit handlers. */
        bool has_culprit = job->culprit && job->culprit->host == host;
        size_t start = wire_begin(&host->channel.outgoing, AGENT_STOP);
        wire_put_u32(&host->channel.outgoing, (uint32_t)signal);
        wire_put_u32(&host->channel.outgoing, (uint32_t)grace_ms);
        wire_put_u32(&host->channel.outgoing,
                     has_culprit ? (uint32_t)(job->culprit - job->hosts[i].tasks) : UINT32_MAX);
        host_send(host, start);
    }
    if (job->busy_hosts > 0)
        set_deadline(job, (uint64_t)grace_ms + UNKILLABLE_AFTER_MS, on_stop_overdue);
}

static void fail(struct job *job, enum job_cause cause, int status, const struct job_task *culprit,
                 const char *detail)
{
    if (job->cause == CAUSE_NONE) {
        job->cause = cause;
        job->status = status;
        job->culprit = culprit;
        job->detail = detail;
    }
    bool is_local_matter = cause == CAUSE_TASK_FAILED || cause == CAUSE_HOST_LOST;
    if (!job->is_stopping && !(is_local_matter && job->options->keeps_going))
        stop_everywhere(job, cause == CAUSE_SIGNAL ? status - EXIT_SIGNAL_BASE : SIGTERM,
                        job->options->grace_ms);
}

static void check_output(struct job *job)
{
    /* A detached job's output is only another log. */
    int failure = job->options->is_detached ? 0 : printer_failure(job->printer);
    if (failure == EPIPE && job->busy_hosts > 0) {
        fail(job, CAUSE_OUTPUT_FAILED, EXIT_SIGNAL_BASE + SIGPIPE, NULL, NULL);
    } else if (failure && failure != EPIPE && job->cause == CAUSE_NONE) {
        fail(job, CAUSE_OUTPUT_FAILED, EXIT_FAILURE, NULL, NULL);
        console_say(job->console, "error: cannot write standard output: %s", strerror(failure));
    }
}

static void end_if_idle(struct job *job)
{
    if (job->busy_hosts > 0)
        return;
    if (!job->has_reported) {
        job->has_reported = true;
        watch_stop(&job->deadline);
        job_view_stop(job->view);
        if (job->options->observer)
            job->options->observer->on_idle(job->options->observer->context);
        if (job->fold)
            fold_finish(job->fold);
        if (!job->options->is_quiet && job->cause != CAUSE_SURPRISE)
            remarks_say_repairs(job->arena, &job->remarks, job->console);
        traces_report(job);
        job_report(job);
        console_erase_bars(job->console);
    }
    bool is_written = printer_backlog(job->printer) == 0;
    check_output(job); /* the last write may be the one that failed, and this may print */
    if (is_written && printer_backlog(job->printer) == 0)
        loop_stop();
    else if (job->signalled_at_ms && !job->deadline)
        set_deadline(job, LAST_WORDS_MS, on_last_words_over);
}

static void on_notice(void *context, struct host *host)
{
    struct job *job = context;
    if (job->is_stopping || job->busy_hosts == 0 || job->options->keeps_going)
        return;
    int grace_ms = job->options->preemption_grace_ms;
    console_say(job->console,
                "%s has a preemption notice; every rank gets SIGTERM and %g s to save",
                host_describe(host), grace_ms / 1000.0);
    stop_everywhere(job, SIGTERM, grace_ms);
    fail(job, CAUSE_PREEMPTED, EXIT_PREEMPTED, NULL, host_describe(host));
}

static void on_hang(struct job *job)
{
    fail(job, CAUSE_HUNG, EXIT_HUNG, NULL, NULL);
}

static void pass_signal_on(struct job *job, int signal)
{
    for (size_t i = 0; i < job->cluster->count; i++) {
        struct host *host = &job->cluster->hosts[i];
        if (job->hosts[i].is_busy) {
            size_t start = wire_begin(&host->channel.outgoing, AGENT_SIGNAL);
            wire_put_u32(&host->channel.outgoing, signal == SIGUSR1 ? 1 : 2);
            host_send(host, start);
        }
    }
}

/* One request often comes as two signals: timeout(1) sends one to us and one to our group. */
static void on_signal(void *context, int signal)
{
    struct job *job = context;
    if (signal == SIGUSR1 || signal == SIGUSR2) {
        pass_signal_on(job, signal);
        return;
    }
    if (!job->signalled_at_ms) {
        job->signalled_at_ms = loop_now_ms();
        if (job->busy_hosts > 0)
            console_say(job->console, "%s: stopping the job%s", strsignal(signal),
                        signal == SIGINT ? "; Ctrl-C again kills it" : "");
    } else if (signal == SIGINT && loop_now_ms() - job->signalled_at_ms > SAME_REQUEST_MS) {
        stop_everywhere(job, SIGKILL, 0);
    }
    fail(job, CAUSE_SIGNAL, EXIT_SIGNAL_BASE + signal, NULL, NULL);
    end_if_idle(job);
}

static void give_credit(struct job *job, struct host *host)
{
    struct job_host *share = &job->hosts[host->index];
    if (!share->is_busy || share->owed < job->window / 4 ||
        printer_backlog(job->printer) > MAX_BACKLOG)
        return;
    size_t start = wire_begin(&host->channel.outgoing, AGENT_CREDIT);
    wire_put_u32(&host->channel.outgoing, share->owed);
    host_send(host, start);
    share->owed = 0;
}

static void on_printer_change(void *context)
{
    struct job *job = context;
    check_output(job);
    for (size_t i = 0; i < job->cluster->count; i++)
        give_credit(job, &job->cluster->hosts[i]);
    end_if_idle(job);
}

static bool on_output(struct job *job, struct host *host, struct job_task *task,
                      struct frame *frame)
{
    uint32_t fd = frame_u32(frame);
    size_t size;
    const char *bytes = frame_bytes(frame, &size);
    if (fd != STDOUT_FILENO && fd != STDERR_FILENO)
        return false;
    struct error err;
    task->output_bytes += size;
    if (task_keep_output(task, bytes, size, &err) < 0)
        console_say(job->console, "warning: %s; the job goes on without that log", err.message);
    struct numbers shown = job->options->shown_ranks;
    if (job->fold)
        fold_add(job->fold, (size_t)host->index, (int)fd, bytes, size);
    else if (shown.count == 0 || numbers_find(shown, task->planned->local_rank) >= 0)
        console_add(job->console, (size_t)(task - job->tasks), (int)fd, bytes, size);
    const struct job_observer *observer = job->options->observer;
    if (observer)
        observer->on_output(observer->context, (size_t)(task - job->tasks), (int)fd, bytes, size);
    job->hosts[host->index].owed += (uint32_t)size;
    give_credit(job, host);
    return true;
}

static void tell_everyone(struct job *job, const char *line)
{
    for (size_t i = 0; i < job->cluster->count; i++) {
        struct host *host = &job->cluster->hosts[i];
        if (job->hosts[i].is_busy) {
            size_t start = wire_begin(&host->channel.outgoing, AGENT_TELL);
            wire_put_string(&host->channel.outgoing, line);
            host_send(host, start);
        }
    }
}

/* The worker waits for its end. SIGTERM would have a script save a checkpoint of nothing. */
static void on_surprise(struct job *job, const char *text)
{
    size_t size = strcspn(text, " ");
    const struct surprise *what = surprise_find(arena_strndup(job->arena, text, size));
    if (!what || !text[size] || job->is_stopping)
        return;
    job->surprise = (struct job_surprise){what, arena_strdup(job->cluster->arena, text + size + 1)};
    stop_everywhere(job, SIGKILL, 0);
    fail(job, CAUSE_SURPRISE, EXIT_USAGE, NULL, NULL);
}

/* The lines are listed in python/slicerun/_worker/status.py. */
static void on_status(struct job *job, struct job_task *task, const char *line)
{
    const char *ranks = text_after(line, "ranks ");
    const char *failed = text_after(line, "failed ");
    const char *refused = text_after(line, "refused ");
    const char *note = text_after(line, "note ");
    const char *repair = text_after(line, "repair ");
    const char *surprise = text_after(line, "surprise ");
    const char *used = text_after(line, "used ");
    const char *oom = text_after(line, STATUS_OOM);
    int status;
    if (ranks) {
        task->ranks = arena_strdup(job->arena, ranks);
    } else if (text_equal(line, "leader")) {
        tell_everyone(job, job->plan->hosts.items[task->host->index]);
    } else if (failed && text_to_int(failed, 1, UINT8_MAX, &status)) {
        task->ending = arena_printf(job->arena, "failed with status %d", status);
        if (job->plan->count > 1 || job->plan->hosts.count > 1) /* else nobody waits for it */
            fail(job, CAUSE_TASK_FAILED, status, task, NULL);
    } else if (refused) {
        fail(job, CAUSE_TASK_REFUSED, EXIT_USAGE, task, arena_strdup(job->arena, refused));
    } else if (surprise) {
        on_surprise(job, surprise);
    } else if (used) {
        device_use_add(task, used);
    } else if (oom) {
        task->oom_evidence = *oom ? arena_strdup(job->arena, oom) : NULL;
        task->is_oom_ruled_out = !*oom;
    } else if (note) {
        remarks_say_note(&job->remarks, job->console, note);
    } else if (repair) {
        remarks_add_repair(job->arena, &job->remarks, repair);
    } else if (job->options->on_status) {
        job->options->on_status(job->options->context, task_describe(job->arena, task), line);
    }
}

static void on_exited(struct job *job, struct job_task *task, struct frame *frame)
{
    int wait_status = (int)frame_u32(frame);
    const char *problem = frame_optional(job->arena, frame);
    task->has_exited = true;
    task->status = process_exit_status(wait_status);
    if (!task->ending)
        task->ending = problem ? problem : process_describe_end(job->arena, wait_status);
    else if (task->status == EXIT_SIGNAL_BASE + SIGKILL)
        task->ending = arena_printf(job->arena, "%s, and was killed before it had finished exiting",
                                    task->ending);
    if (problem && !job->options->keeps_going)
        fail(job, CAUSE_TASK_REFUSED, task->status, task, problem);
    else if (task->status != 0)
        fail(job, CAUSE_TASK_FAILED, task->status, task, NULL);
}

static void retire_host(struct job *job, const struct host *host)
{
    struct job_host *share = &job->hosts[host->index];
    for (size_t i = 0; i < share->task_count; i++)
        console_flush(job->console, (size_t)(&share->tasks[i] - job->tasks));
    share->is_busy = false;
    job->busy_hosts--;
}

static bool have_all_exited(const struct job_host *share)
{
    for (size_t i = 0; i < share->task_count; i++) {
        if (!share->tasks[i].has_exited)
            return false;
    }
    return true;
}

static bool on_frame(void *context, struct host *host, struct frame *frame)
{
    struct job *job = context;
    const struct job_host *share = &job->hosts[host->index];
    if (!share->is_busy)
        return false;
    if (frame->type == AGENT_DONE) {
        /* Only a process that the agent may not signal is left without an exit. */
        if (!job->is_stopping && !have_all_exited(share))
            return false;
        retire_host(job, host);
        end_if_idle(job);
        return true;
    }
    if (frame->type == AGENT_PULSE || frame->type == AGENT_STACKS)
        return watchdog_take_frame(job->watchdog, host, frame);
    uint32_t index = frame_u32(frame);
    if (index >= share->task_count)
        return false;
    switch (frame->type) {
    case AGENT_OUTPUT:
        return on_output(job, host, &share->tasks[index], frame);
    case AGENT_STATUS:
        on_status(job, &share->tasks[index], frame_string(frame));
        return true;
    case AGENT_TRACED:
        return traces_take(job, &share->tasks[index], frame);
    case AGENT_EXITED:
        on_exited(job, &share->tasks[index], frame);
        return true;
    default:
        return false;
    }
}

static void on_lost(void *context, struct host *host)
{
    struct job *job = context;
    if (!job->hosts[host->index].is_busy)
        return;
    retire_host(job, host);
    job->hosts[host->index].is_lost = true;
    /* Ranks notice that a peer has gone sooner than the launcher can, and fail because of it. */
    if (job->cause == CAUSE_TASK_FAILED && job->is_stopping && job->culprit->host != host &&
        !job->is_overdue) {
        job->cause = CAUSE_HOST_LOST;
        job->status = EXIT_HOST_LOST;
    }
    fail(job, CAUSE_HOST_LOST, EXIT_HOST_LOST, NULL, NULL);
    end_if_idle(job);
}

static void put_argv(struct buf *out, const struct job *job, const struct job_task *task)
{
    SCOPED_ARENA arena = {0};
    struct strings argv = {0};
    strings_extend(&arena, &argv, task->planned->argv);
    if (job->plan->runs_python) {
        argv.items[0] = task->host->survey->python;
        argv.items[1] = task->host->survey->boot;
    }
    wire_put_strings(out, argv);
}

static void start_host(struct job *job, struct host *host)
{
    struct job_host *share = &job->hosts[host->index];
    struct buf *out = &host->channel.outgoing;
    traces_request(job, host);
    size_t start = wire_begin(out, AGENT_START);
    wire_put_u32(out, job->window);
    wire_put_u32(out, (uint32_t)job->options->grace_ms);
    bool has_status = job->plan->runs_python || job->options->on_status;
    wire_put_u32(out, job->plan->may_fork ? START_FORKING
                      : has_status        ? START_WITH_STATUS
                                          : START_PLAIN);
    wire_put_u32(out, (uint32_t)share->task_count);
    for (size_t i = 0; i < share->task_count; i++) {
        put_argv(out, job, &share->tasks[i]);
        wire_put_env(out, share->tasks[i].planned->edits,
                     i ? share->tasks[i - 1].planned->edits : (struct env){0});
    }
    host_send(host, start);
    share->is_busy = true;
    job->busy_hosts++;
}

/* "w1.2" is process 2 of worker 1. Ranks would not do: the runtime chooses them, later. */
static const char *task_name(const struct job *job, const struct job_task *task)
{
    if (job->hosts[task->host->index].task_count == 1)
        return arena_printf(job->arena, "w%d", task->host->worker);
    return arena_printf(job->arena, "w%d.%d", task->host->worker, task->planned->local_rank);
}

static void create_tasks(struct job *job, const char **labels)
{
    const struct plan *plan = job->plan;
    for (size_t i = 0; i < plan->count; i++) {
        const struct planned_process *planned = &plan->processes[i];
        job->tasks[i] = (struct job_task){
            .planned = planned, .host = &job->cluster->hosts[planned->host], .log_fd = -1};
        if (job->hosts[planned->host].task_count++ == 0)
            job->hosts[planned->host].tasks = &job->tasks[i];
    }
    for (size_t i = 0; i < plan->count; i++) {
        const char *name = task_name(job, &job->tasks[i]);
        job->tasks[i].log_path =
            arena_printf(job->arena, "%s/%s.log", job->options->log_folder, name);
        if (plan->count > 1 || plan->hosts.count > 1)
            labels[i] = arena_printf(job->arena, "[%s] ", name);
    }
}

static void run(struct job *job, const char *const *labels)
{
    job->printer = printer_start(on_printer_change, job);
    job->console = console_open(job->printer, labels, job->plan->count);
    if (job->options->folds && job->plan->count > 1)
        job->fold = fold_open(job->console, cluster_workers(job->cluster));
    job->watchdog = watchdog_start(job, on_hang);
    job->traces = traces_open(job);
    job->view = job_view_start(job);
    if (job->options->observer)
        job->options->observer->on_start(job->options->observer->context, job);
    job->cluster->listener =
        (struct cluster_listener){job, on_frame, on_lost, on_notice, on_signal};
    for (size_t i = 0; i < job->cluster->count; i++) {
        if (job->hosts[i].task_count > 0)
            start_host(job, &job->cluster->hosts[i]);
    }
    if (job->busy_hosts < job->cluster->count)
        tell_everyone(job, ""); /* the leader may be some other launcher's */
    for (size_t i = 0; i < job->cluster->count; i++) {
        if (job->cluster->hosts[i].loss.text) /* just after it had answered */
            on_lost(job, &job->cluster->hosts[i]);
    }
    loop_run();

    job->cluster->listener = (struct cluster_listener){0};
    watch_stop(&job->deadline);
    watchdog_stop(job->watchdog);
    traces_close(job);
    fold_close(job->fold);
    console_close(job->console);
    printer_stop(job->printer);
}

int job_run(struct cluster *cluster, const struct plan *plan, const struct job_options *options,
            struct job_end *end, struct error *err)
{
    SCOPED_ARENA arena = {0};
    size_t window = ALL_WINDOWS / cluster->count;
    struct job job = {.arena = &arena,
                      .cluster = cluster,
                      .plan = plan,
                      .options = options,
                      .tasks = arena_array(&arena, plan->count, sizeof *job.tasks),
                      .hosts = arena_array(&arena, cluster->count, sizeof *job.hosts),
                      .window = window < MAX_WINDOW ? (uint32_t)window : MAX_WINDOW};
    const char **labels = arena_array(&arena, plan->count, sizeof *labels);
    create_tasks(&job, labels);

    int result = 0;
    for (size_t i = 0; i < plan->count && result == 0; i++)
        result = task_open_log(&job.tasks[i], err);
    if (result == 0)
        run(&job, labels);
    for (size_t i = 0; i < plan->count; i++)
        task_close(&job.tasks[i]);
    *end = (struct job_end){job.cause, job.surprise};
    return result < 0 ? -1 : job.status;
}
