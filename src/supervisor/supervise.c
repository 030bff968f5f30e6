#include "supervisor/supervise.h"

#include "base/message.h"
#include "base/timeouts.h"
#include "plan/surprise.h"
#include "records/record.h"

#include <stdlib.h>
#include <time.h>

enum {
    NOTICE_OVER_MS = 3 * NOTICE_INTERVAL_MS,
    SIGNAL_PAUSE_MS =
        10, /* finding hosts blocks, and only the loop takes a signal sent meanwhile */
};

struct supervisor {
    struct cluster *cluster;
    struct plan *plan;
    const struct supervision *supervision;
    int restarts; /* those that count against the budget */
    uint64_t pause_ms;
    uint64_t last_notice_ms;
};

static void on_pause_over(UNUSED void *context)
{
    loop_stop();
}

static void on_notice(void *supervisor, UNUSED struct host *host)
{
    ((struct supervisor *)supervisor)->last_notice_ms = loop_now_ms();
}

static void pause_for(struct supervisor *s, uint64_t ms)
{
    s->cluster->listener = (struct cluster_listener){.context = s, .on_notice = on_notice};
    struct watch *timer = watch_timer(ms, on_pause_over, NULL);
    loop_run();
    watch_stop(&timer);
    s->cluster->listener = (struct cluster_listener){0};
}

static void back_off(struct supervisor *s)
{
    pause_for(s, s->pause_ms);
    s->pause_ms =
        2 * s->pause_ms < LONGEST_RESTART_PAUSE_MS ? 2 * s->pause_ms : LONGEST_RESTART_PAUSE_MS;
}

static int renew(const struct supervisor *s, const struct job_surprise *surprise, struct error *err)
{
    say_nothing_twice(true);
    int result = s->supervision->renew(s->supervision->context, surprise, s->plan, err);
    say_nothing_twice(false);
    return result;
}

static bool are_hosts_ready(struct supervisor *s)
{
    struct error err;
    if (s->cluster->signal)
        return false;
    if (renew(s, NULL, &err) == 0)
        return true;
    pause_for(s, SIGNAL_PAUSE_MS);
    if (!s->cluster->signal)
        say("%s", err.message);
    return false;
}

/* A restart that finds a host still unreachable has been used. */
static bool recover_from_failure(struct supervisor *s)
{
    while (s->restarts < s->supervision->spec->max_restarts && !s->cluster->signal) {
        say("restart %d of %d in %g s", ++s->restarts, s->supervision->spec->max_restarts,
            (double)s->pause_ms / 1000);
        back_off(s);
        if (are_hosts_ready(s))
            return true;
    }
    return false;
}

static bool recover_from_preemption(struct supervisor *s)
{
    say("restarting once every host is back; this does not count against --max_restarts");
    uint64_t start = s->last_notice_ms = loop_now_ms();
    while (loop_now_ms() - start < PREEMPTION_PATIENCE_MS && !s->cluster->signal) {
        pause_for(s, NOTICE_INTERVAL_MS);
        if (loop_now_ms() - s->last_notice_ms < NOTICE_OVER_MS)
            continue;
        if (are_hosts_ready(s))
            return true;
        if (!s->cluster->signal)
            back_off(s);
    }
    return false;
}

static bool recover(struct supervisor *s, enum end_cause cause)
{
    if (s->supervision->spec->max_restarts == 0 || s->cluster->signal)
        return false;
    if (cause == CAUSE_PREEMPTED)
        return recover_from_preemption(s);
    return (cause == CAUSE_TASK_FAILED || cause == CAUSE_HOST_LOST || cause == CAUSE_HUNG) &&
           recover_from_failure(s);
}

/* Nothing has run on the TPU yet, so this is no restart. */
static int change_plan(const struct supervisor *s, const struct job_surprise *surprise,
                       struct error *err)
{
    if (renew(s, surprise, err) < 0)
        return -1;
    say("starting again with %s; --process-model %s skips the first try", s->plan->summary,
        surprise->what->model);
    return 0;
}

static int run_attempts(struct supervisor *s, struct attempt_end *end, struct error *err)
{
    struct cluster *cluster = s->cluster;
    for (int restart_count = 0;;) {
        uint64_t start = loop_now_ms();
        int status = attempt_run(cluster, s->plan, s->supervision, end, err);
        if (loop_now_ms() - start > STEADY_RUN_MS)
            s->pause_ms = FIRST_RESTART_PAUSE_MS;
        if (status <= 0 || cluster->signal)
            return status;
        if (end->cause == CAUSE_SURPRISE && s->supervision->can_follow_surprise) {
            if (change_plan(s, &end->surprise, err) < 0)
                return -1;
        } else if (recover(s, end->cause)) {
            restart_count++;
        } else {
            return cluster->signal ? EXIT_SIGNAL_BASE + cluster->signal : status;
        }
        plan_set_restart_count(cluster->arena, s->plan, restart_count);
    }
}

int supervise(struct cluster *cluster, struct plan *plan, struct supervision supervision,
              struct record *record, struct error *err)
{
    supervision.log_folder = record->folder;
    cluster->is_quiet |= supervision.spec->quiet;
    struct supervisor s = {cluster, plan, &supervision, .pause_ms = FIRST_RESTART_PAUSE_MS};
    struct attempt_end end;
    struct retention retention;
    retention_start(&retention, record);
    int status = run_attempts(&s, &end, err);
    if (supervision.observer && supervision.observer->on_over)
        supervision.observer->on_over(supervision.observer->context);
    record->exit_status = status < 0 ? error_exit_status(err) : status;
    record->outcome =
        status == 0 ? "succeeded"
        : end.cause == CAUSE_PREEMPTED && (!cluster->signal || status == EXIT_PREEMPTED)
            ? "preempted"
        : cluster->signal ? "stopped"
                          : "failed";
    record->ended = time(NULL);
    struct error unsaved;
    if (record_save(record, &unsaved) < 0)
        say("warning: %s", unsaved.message);
    retention_finish(&retention);
    return status;
}
