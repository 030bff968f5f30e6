#include "virtual/inject/inject.h"

#include "base/message.h"
#include "base/timeouts.h"
#include "supervisor/attempt_state.h"
#include "virtual/inject/fault_spec.h"
#include "virtual/pod/faults.h"

#include <string.h>
#include <unistd.h>

enum { STREAMS = 2, RETRY_MS = 1, SHUTDOWN_DELAY_MS = 100 };

/* One for each worker that a spec names. */
struct fault {
    struct injector *injector;
    const char *text;
    struct fault_spec spec;
    int worker;
    int host; /* its place in the job */
    struct watch *timer;
    struct watch *shutdown; /* the next step of what follows a notice */
    enum { FAULT_ARMED, FAULT_IN_FORCE, FAULT_SPENT } state;
};

struct injector {
    struct job_observer observer;
    const struct pod *pod;
    int hosts_per_slice;
    struct fault *faults;
    size_t count;
    size_t longest_cue;

    struct attempt *attempt;
    struct buf *recent; /* the end of each stream, since a cue may come in pieces */
};

static void on_due(void *context);

static void try_after(struct fault *fault, uint64_t ms)
{
    watch_stop(&fault->timer);
    fault->timer = watch_timer(ms, on_due, fault);
}

static size_t count_live_tasks(const struct attempt_host *share)
{
    size_t count = 0;
    for (size_t i = 0; i < share->task_count; i++)
        count += !share->tasks[i].has_exited;
    return count;
}

/* NULL if the fault is not a notice. */
static const char *notice_of(const struct fault *fault)
{
    return fault->spec.kind == FAULT_PREEMPT       ? POD_PREEMPTION_FILE
           : fault->spec.kind == FAULT_MAINTENANCE ? POD_MAINTENANCE_FILE
                                                   : NULL;
}

/* 0 once nothing runs there. */
static pid_t busy_agent(const struct fault *fault)
{
    const struct attempt *attempt = fault->injector->attempt;
    return attempt->hosts[fault->host].is_busy ? attempt->cluster->hosts[fault->host].stream.pid
                                               : 0;
}

static void on_power_off(void *context)
{
    struct fault *fault = context;
    watch_stop(&fault->shutdown);
    if (busy_agent(fault) > 0)
        fault_kill_host(busy_agent(fault));
}

static void on_shutdown(void *context)
{
    struct fault *fault = context;
    watch_stop(&fault->shutdown);
    if (busy_agent(fault) <= 0)
        return;
    fault_shut_down_host(busy_agent(fault));
    bool is_preemption = fault->spec.kind == FAULT_PREEMPT;
    fault->shutdown =
        watch_timer(is_preemption ? POWER_OFF_MS : TERMINATION_GRACE_MS, on_power_off, fault);
}

/* Returns what it did, or NULL if that has to wait. */
static const char *strike(struct fault *fault, pid_t agent, size_t live_tasks)
{
    struct error err;
    switch (fault->spec.kind) {
    case FAULT_LOSE:
        fault_kill_host(agent);
        return "is killed";
    case FAULT_STALL:
        return fault_freeze_workers(agent) >= live_tasks ? "has its processes frozen" : NULL;
    case FAULT_PREEMPT:
    case FAULT_MAINTENANCE:
        if (fault_give_notice(&fault->injector->pod->hosts[fault->worker], notice_of(fault), &err) <
            0)
            return arena_printf(fault->injector->attempt->arena, "is spared: %s", err.message);
        if (!fault->injector->attempt->spec->keeps_going) /* a command is there to look at it */
            fault->shutdown = watch_timer(SHUTDOWN_DELAY_MS, on_shutdown, fault);
        return fault->spec.kind == FAULT_PREEMPT ? "is given a preemption notice"
                                                 : "is given a maintenance notice";
    }
    return NULL;
}

/* A job that is failing already keeps the fault for its restart. A preempted one has time left in
 * which to lose the host. */
static void fire(struct fault *fault)
{
    const struct attempt *attempt = fault->injector->attempt;
    const struct host *host = &attempt->cluster->hosts[fault->host];
    size_t live_tasks = count_live_tasks(&attempt->hosts[fault->host]);
    watch_stop(&fault->timer);
    if (host->stream.pid <= 0 || live_tasks == 0 ||
        (attempt->is_stopping && attempt->cause != CAUSE_PREEMPTED))
        return;
    const char *deed = strike(fault, host->stream.pid, live_tasks);
    if (!deed) {
        try_after(fault, RETRY_MS);
        return;
    }
    fault->state = FAULT_IN_FORCE;
    console_say(attempt->console, "--inject '%s': %s %s", fault->text, host_describe(host), deed);
}

/* Faults with one trigger strike together: the first would otherwise spare the rest. */
static void on_due(void *context)
{
    const struct fault *due = context;
    struct injector *injector = due->injector;
    for (size_t i = 0; i < injector->count; i++) {
        struct fault *fault = &injector->faults[i];
        if (fault->timer && fault->spec.delay_ms == due->spec.delay_ms &&
            fault->spec.cue == due->spec.cue)
            fire(fault);
    }
}

static void on_start(void *context, struct attempt *attempt)
{
    struct injector *injector = context;
    injector->attempt = attempt;
    injector->recent =
        arena_array(attempt->arena, attempt->plan->count * STREAMS, sizeof(struct buf));
    for (size_t i = 0; i < injector->count; i++) {
        struct fault *fault = &injector->faults[i];
        if (fault->state != FAULT_ARMED || fault->spec.cue)
            continue;
        if (fault->spec.delay_ms > 0)
            try_after(fault, fault->spec.delay_ms);
        else
            fire(fault);
    }
}

static void on_output(void *context, size_t task, int fd, const char *bytes, size_t size)
{
    struct injector *injector = context;
    struct buf *recent = &injector->recent[task * STREAMS + (fd == STDERR_FILENO)];
    buf_append(recent, bytes, size);
    for (size_t i = 0; i < injector->count; i++) {
        struct fault *fault = &injector->faults[i];
        const char *cue = fault->spec.cue;
        if (fault->state == FAULT_ARMED && cue &&
            memmem(buf_text(recent), recent->size, cue, strlen(cue)))
            fire(fault);
    }
    if (recent->size > injector->longest_cue)
        buf_drop_front(recent, recent->size - injector->longest_cue);
}

static void on_idle(void *context)
{
    struct injector *injector = context;
    const struct attempt *attempt = injector->attempt;
    for (size_t i = 0; i < injector->count; i++) {
        struct fault *fault = &injector->faults[i];
        watch_stop(&fault->timer);
        watch_stop(&fault->shutdown);
        if (fault->state != FAULT_IN_FORCE)
            continue;
        fault->state = FAULT_SPENT;
        if (notice_of(fault))
            fault_withdraw_notice(&injector->pod->hosts[fault->worker], notice_of(fault));
        if (attempt->cause == CAUSE_NONE) {
            console_say(attempt->console, "warning: the job ended before --inject '%s' took effect",
                        fault->text);
        }
    }
    for (size_t i = 0; i < attempt->plan->count * STREAMS; i++)
        buf_free(&injector->recent[i]);
}

static void on_over(void *context)
{
    const struct injector *injector = context;
    for (size_t i = 0; i < injector->count; i++) {
        const struct fault *fault = &injector->faults[i];
        if (fault->state == FAULT_ARMED)
            say("warning: the job ended before --inject '%s' fired on worker %d", fault->text,
                fault->worker);
    }
}

static int add_faults(struct arena *arena, struct injector *injector, const char *text,
                      struct numbers workers, struct error *err)
{
    struct fault_spec spec;
    if (fault_spec_parse(arena, text, workers, injector->hosts_per_slice, &spec, err) < 0)
        return -1;
    if (spec.cue && strlen(spec.cue) > injector->longest_cue)
        injector->longest_cue = strlen(spec.cue);
    for (size_t i = 0; i < spec.workers.count; i++) {
        injector->faults =
            arena_grow(arena, injector->faults, injector->count, sizeof *injector->faults);
        injector->faults[injector->count++] =
            (struct fault){.injector = injector,
                           .text = text,
                           .spec = spec,
                           .worker = spec.workers.at[i],
                           .host = numbers_find(workers, spec.workers.at[i])};
    }
    return 0;
}

int inject_prepare(const struct target *target, struct supervision *supervision, struct error *err)
{
    struct strings specs = target->spec->injections;
    if (specs.count == 0)
        return 0;
    if (target->spec->tpu_use_sudo)
        return error_usage(err, "--inject cannot signal the processes of --tpu_use_sudo");
    const struct slice *slice = target->slices;
    const struct shape *whole = slice->part.whole.generation ? &slice->part.whole : &slice->shape;
    struct injector *injector = arena_array(target->lasting_arena, 1, sizeof *injector);
    *injector = (struct injector){.observer = {injector, on_start, on_output, on_idle, on_over},
                                  .pod = &target->pod,
                                  .hosts_per_slice = shape_hosts(whole)};
    for (size_t i = 0; i < specs.count; i++) {
        if (add_faults(target->lasting_arena, injector, specs.items[i], target->workers, err) < 0)
            return -1;
    }
    supervision->observer = &injector->observer;
    return 0;
}
