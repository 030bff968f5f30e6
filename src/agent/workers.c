#include "agent/workers.h"

#include "agent/children.h"
#include "agent/forking.h"
#include "agent/lookout.h"
#include "agent/oom.h"
#include "agent/relay.h"
#include "base/file.h"
#include "io/process.h"
#include "wire/agent_protocol.h"
#include "wire/lists.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STATUS_FD = 3,
    MIN_PROCESS_SIZE = 8,
    LINGER_MS = 50, /* lets the far end of a worker's `> >(tee log)` finish */
};

struct worker {
    pid_t pid; /* also its process group; 0 once it has been collected */
    struct relay relay;
    bool is_waiting; /* to be started, with `fds` open */
    int fds[1 + RELAY_STREAMS];
};

struct workers {
    struct arena arena;
    struct relay_budget budget;
    struct worker *all;
    struct spawn *spawns;
    size_t count;
    size_t running;
    uint32_t grace_ms;
    struct oom_counts oom_at_start;
    struct tracing *tracing; /* or NULL */

    struct forking forking;
    struct buf import_output[RELAY_STATUS]; /* which each fork would have written too */

    pid_t *warned; /* the groups and processes that have had their signal */
    size_t warned_count;
    bool is_stopping;
    bool is_killing;
    uint64_t kill_at_ms;

    struct lookout *lookout; /* once the launcher has asked something of it */
    struct watch *child_signal;
    struct watch *timer;
    loop_callback *on_done;
    void *context;
};

static void end_forking(struct workers *workers);

static void report_exit(struct workers *workers, size_t index, int wait_status, const char *problem)
{
    relay_drain(&workers->all[index].relay);
    tracing_report(workers->tracing, index);
    struct buf *out = &workers->budget.channel->outgoing;
    size_t start = wire_begin(out, AGENT_EXITED);
    wire_put_u32(out, (uint32_t)index);
    wire_put_u32(out, (uint32_t)wait_status);
    wire_put_string(out, problem);
    wire_end(out, start);
    channel_flush(workers->budget.channel);
}

static void report_oom(struct workers *workers, size_t index, int wait_status)
{
    int status = process_exit_status(wait_status);
    if (status == 0 || status == EXIT_SIGNAL_BASE + SIGTERM || workers->is_killing)
        return;
    struct oom_counts before = workers->oom_at_start;
    const char *evidence = oom_evidence(&workers->arena, "", before, workers->all[index].pid);
    bool can_tell = before.group >= 0 || before.machine >= 0;
    if (!evidence && !(can_tell && status == EXIT_SIGNAL_BASE + SIGKILL))
        return;
    struct buf *out = &workers->budget.channel->outgoing;
    size_t start = wire_begin(out, AGENT_STATUS);
    wire_put_u32(out, (uint32_t)index);
    wire_put_string(out, arena_printf(&workers->arena, STATUS_OOM "%s", evidence ? evidence : ""));
    wire_end(out, start);
}

static void finish(struct workers *workers)
{
    for (size_t i = 0; i < workers->count; i++) {
        relay_drain(&workers->all[i].relay);
        relay_close(&workers->all[i].relay);
    }
    lookout_close(workers->lookout);
    watch_stop(&workers->child_signal);
    watch_stop(&workers->timer);
    struct workers ended = *workers;
    arena_free(&workers->arena);
    free(workers);
    ended.on_done(ended.context);
}

/* `target` is as for kill(2). A stopped process sees no signal until it is continued. */
static void warn(struct workers *workers, pid_t target, int signal)
{
    kill(target, signal);
    kill(target, SIGCONT);
    workers->warned =
        arena_grow(&workers->arena, workers->warned, workers->warned_count, sizeof(pid_t));
    workers->warned[workers->warned_count++] = target;
}

static bool warn_leftover(void *context, pid_t child)
{
    struct workers *workers = context;
    pid_t group = getpgid(child);
    for (size_t i = 0; i < workers->warned_count; i++) {
        if (workers->warned[i] == child || workers->warned[i] == -group)
            return false;
    }
    warn(workers, group == child ? -group : child, SIGTERM);
    return true;
}

static void set_timer(struct workers *workers, uint64_t ms, loop_callback *callback)
{
    watch_stop(&workers->timer);
    workers->timer = watch_timer(ms, callback, workers);
}

static void on_lingered(void *workers)
{
    workers_stop(workers, SIGTERM, ((struct workers *)workers)->grace_ms, UINT32_MAX);
}

static void advance(struct workers *workers)
{
    bool has_children = workers->is_killing ? children_kill() > 0 : children_exist();
    if (!has_children && (workers->running == 0 || workers->is_killing))
        finish(workers);
    else if (workers->running == 0 && workers->is_stopping)
        children_visit(warn_leftover, workers);
    else if (workers->running == 0 && !workers->timer)
        set_timer(workers, LINGER_MS, on_lingered);
}

static void on_child_signal(void *context, UNUSED int signal)
{
    struct workers *workers = context;
    int wait_status;
    for (pid_t pid; (pid = waitpid(-1, &wait_status, WNOHANG)) > 0;) {
        for (size_t i = 0; i < workers->count; i++) {
            if (workers->all[i].pid == pid) {
                report_oom(workers, i, wait_status);
                workers->all[i].pid = 0;
                workers->running--;
                report_exit(workers, i, wait_status, "");
                end_forking(workers);
            }
        }
    }
    advance(workers);
}

static void on_grace_over(void *context)
{
    struct workers *workers = context;
    watch_stop(&workers->timer);
    workers->is_killing = true;
    on_child_signal(workers, SIGCHLD);
}

void workers_stop(struct workers *workers, int signal, uint32_t grace_ms, uint32_t spared)
{
    uint64_t kill_at_ms = loop_now_ms() + grace_ms;
    if (workers->is_killing || (workers->is_stopping && kill_at_ms >= workers->kill_at_ms))
        return;
    for (size_t i = 0; i < workers->count && !workers->is_stopping; i++) {
        if (workers->all[i].pid && i != spared)
            warn(workers, -workers->all[i].pid, signal);
    }
    workers->is_stopping = true;
    workers->kill_at_ms = kill_at_ms;
    end_forking(workers);
    set_timer(workers, grace_ms, on_grace_over);
    advance(workers);
}

void workers_add_credit(struct workers *workers, uint32_t bytes)
{
    workers->budget.credit += bytes;
    for (size_t i = 0; i < workers->count; i++)
        relay_resume(&workers->all[i].relay);
}

void workers_abandon(struct workers *workers)
{
    workers_add_credit(workers, 0);
    if (!workers->is_stopping)
        workers_stop(workers, SIGTERM, workers->grace_ms, UINT32_MAX);
}

void workers_signal(const struct workers *workers, int signal)
{
    for (size_t i = 0; i < workers->count; i++) {
        if (workers->all[i].pid)
            kill(workers->all[i].pid, signal);
    }
}

void workers_tell(const struct workers *workers, const char *line)
{
    for (size_t i = 0; i < workers->count; i++)
        relay_tell(&workers->all[i].relay, line);
}

/* One that waits to be forked is wherever the first is. */
static pid_t pid_of(const void *workers, size_t index)
{
    const struct worker *all = ((const struct workers *)workers)->all;
    return all[all[index].is_waiting ? 0 : index].pid;
}

struct lookout *workers_lookout(struct workers *workers)
{
    if (!workers->lookout)
        workers->lookout = lookout_open(workers->budget.channel, workers->count, pid_of, workers);
    return workers->lookout;
}

/* `pid` is 0 if it will never run. */
static void end_waiting(struct workers *workers, size_t index, pid_t pid)
{
    struct worker *worker = &workers->all[index];
    for (size_t i = 0; i < COUNT_OF(worker->fds); i++)
        fd_close(&worker->fds[i]);
    worker->is_waiting = false;
    worker->pid = pid;
    workers->running += pid > 0;
}

/* Gives it its descriptors and its last variables, or reports that it cannot start. */
static bool prepare_worker(struct workers *workers, size_t index, bool has_status)
{
    struct worker *worker = &workers->all[index];
    struct spawn *spawn = &workers->spawns[index];
    spawn->fds = worker->fds;
    spawn->fd_count = has_status ? STATUS_FD + 1 : STATUS_FD;
    spawn->in_new_session = true;
    spawn->signal_if_orphaned = SIGKILL;
    if (has_status)
        env_set_int(&workers->arena, &spawn->edits, STATUS_FD_VARIABLE, STATUS_FD);

    struct error err;
    if (tracing_prepare(workers->tracing, &spawn->edits, &err) < 0) {
        report_exit(
            workers, index, W_EXITCODE(EXIT_FAILURE, 0),
            arena_printf(&workers->arena, "%s%s%s", err.message, *err.hint ? "\t" : "", err.hint));
        return false;
    }
    worker->fds[STDIN_FILENO] = -1;
    worker->is_waiting = true;
    if (relay_open(&worker->relay, &workers->budget, (uint32_t)index, has_status, worker->fds + 1) <
        0) {
        error_errno(&err, "cannot make a pipe");
        end_waiting(workers, index, 0);
        report_exit(workers, index, W_EXITCODE(EXIT_CANNOT_EXECUTE, 0), err.message);
    }
    return worker->is_waiting;
}

static void start_afresh(struct workers *workers, size_t index)
{
    struct error err;
    pid_t pid = process_spawn(&workers->spawns[index], &err);
    int status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
    end_waiting(workers, index, pid < 0 ? 0 : pid);
    if (pid < 0)
        report_exit(workers, index, W_EXITCODE(status, 0), err.message);
}

/* Settles every worker that waits for the first: it is forked, started afresh, or too late. */
static void end_forking(struct workers *workers)
{
    if (workers->forking.socket < 0)
        return;
    struct worker *first = workers->all;
    struct numbers pids = forking_pids(&workers->arena, &workers->forking);
    bool adopts = pids.count > 0 && first->pid && !workers->is_stopping;
    relay_drain(&first->relay);
    first->relay.copies = NULL;
    forking_end(&workers->forking, adopts);
    for (size_t i = 1; i < workers->count; i++) {
        if (adopts) {
            relay_replay(&workers->all[i].relay, workers->import_output);
            end_waiting(workers, i, pids.at[i - 1]);
        } else if (workers->is_stopping) {
            end_waiting(workers, i, 0);
            report_exit(workers, i, W_EXITCODE(0, SIGTERM), "");
        } else {
            start_afresh(workers, i);
        }
    }
    for (size_t i = 0; i < COUNT_OF(workers->import_output); i++)
        buf_free(&workers->import_output[i]);
}

static void on_fork_answer(void *workers)
{
    end_forking(workers);
}

static void start_by_forking(struct workers *workers)
{
    bool are_prepared = true;
    for (size_t i = 0; i < workers->count; i++)
        are_prepared &= prepare_worker(workers, i, true);
    struct error ignored; /* a fresh start meets it again */
    pid_t pid = are_prepared
                    ? forking_start(&workers->forking, workers->spawns, workers->count, &ignored)
                    : -1;
    if (pid > 0) {
        workers->all->relay.copies = workers->import_output;
        end_waiting(workers, 0, pid);
    }
    for (size_t i = 0; i < workers->count && pid < 0; i++) {
        if (workers->all[i].is_waiting)
            start_afresh(workers, i);
    }
}

struct workers *workers_start(struct frame *frame, struct channel *channel, struct tracing *tracing,
                              loop_callback *on_done, void *context)
{
    struct arena arena = {0};
    uint32_t window = frame_u32(frame);
    uint32_t grace_ms = frame_u32(frame);
    uint32_t mode = frame_u32(frame);
    size_t count = frame_count(frame, MIN_PROCESS_SIZE);
    struct spawn *spawns = arena_array(&arena, count, sizeof *spawns);
    for (size_t i = 0; i < count; i++) {
        spawns[i].argv = frame_strings(&arena, frame);
        spawns[i].edits = frame_env(&arena, frame, i ? spawns[i - 1].edits : (struct env){0});
        frame->malformed |= spawns[i].argv.count == 0;
    }
    if (frame->malformed) {
        arena_free(&arena);
        return NULL;
    }

    struct workers *workers = or_abort(malloc(sizeof *workers));
    *workers =
        (struct workers){.arena = arena,
                         .budget = {channel, window},
                         .spawns = spawns,
                         .forking = {.socket = -1, .on_answer = on_fork_answer, .context = workers},
                         .count = count,
                         .grace_ms = grace_ms,
                         .oom_at_start = oom_count(""),
                         .tracing = tracing,
                         .on_done = on_done,
                         .context = context};
    workers->all = arena_array(&workers->arena, count, sizeof *workers->all);
    workers->child_signal = watch_signal(SIGCHLD, on_child_signal, workers);
    if (mode == START_FORKING && forking_suits(spawns, count)) {
        start_by_forking(workers);
    } else {
        for (size_t i = 0; i < count; i++) {
            if (prepare_worker(workers, i, mode != START_PLAIN))
                start_afresh(workers, i);
        }
    }
    if (workers->running == 0)
        set_timer(workers, 0, on_lingered);
    return workers;
}
