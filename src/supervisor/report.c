#include "supervisor/attempt_state.h"

#include "base/text.h"
#include "plan/surprise.h"

#include <string.h>

static void report_failed_task(struct attempt *attempt)
{
    const struct task *task = attempt->culprit;
    const char *name = task_describe(attempt->arena, task);
    SCOPED_BUF last = {0};
    task_append_last_output(task, &last);
    if (last.size == 0) {
        console_say(attempt->console, "%s %s, with no output", name, task->ending);
        return;
    }
    console_say(attempt->console, "%s %s; its last output:\n%s", name, task->ending,
                buf_text(&last));
    console_say(attempt->console, "the %s is %s",
                task->has_lost_output ? "log, which has a gap," : "whole log", task->log_path);
}

/* Hosts that ended alike share a line. */
static void report_each_host(struct attempt *attempt)
{
    size_t count = attempt->cluster->count;
    const char **endings = arena_array(attempt->arena, count, sizeof *endings);
    for (size_t i = 0; i < attempt->plan->count; i++) {
        const struct task *task = &attempt->tasks[i];
        endings[task->host->index] =
            task->has_exited ? task->ending
                             : arena_printf(attempt->arena, "was lost: %s", task->host->loss.text);
    }
    bool *is_member = arena_array(attempt->arena, count, sizeof *is_member);
    for (size_t i = 0; i < count; i++) {
        const char *ending = endings[i];
        if (!ending)
            continue;
        for (size_t other = 0; other < count; other++) {
            is_member[other] = text_equal(endings[other], ending);
            if (is_member[other])
                endings[other] = NULL;
        }
        console_say(attempt->console, "%s: %s", cluster_describe_hosts(attempt->cluster, is_member),
                    ending);
    }
}

/* The task sent "message<tab>hint". */
static void report_refusal(struct attempt *attempt)
{
    int size = (int)strcspn(attempt->detail, "\t");
    bool has_one_host = attempt->cluster->count == 1 || !attempt->culprit->host->route->is_remote;
    console_say(attempt->console, "error: %s%s%.*s",
                has_one_host ? "" : host_describe(attempt->culprit->host), has_one_host ? "" : ": ",
                size, attempt->detail);
    if (attempt->detail[size])
        console_say(attempt->console, "hint: %s", attempt->detail + size + 1);
}

static void report_surprise(struct attempt *attempt)
{
    const struct surprise *what = attempt->surprise.what;
    if (attempt->supervision->can_follow_surprise) {
        console_say(attempt->console, "at %s the script %s, so it needs other processes",
                    attempt->surprise.where, what->deed);
        return;
    }
    console_say(attempt->console, "error: at %s the script %s, so it needs other processes",
                attempt->surprise.where, what->deed);
    console_say(attempt->console, "hint: launch it with --process-model %s", what->model);
}

/* Whatever ended the job, these hosts could not confirm that it has. */
static void report_lost_hosts(struct attempt *attempt)
{
    const char **losses = arena_array(attempt->arena, attempt->cluster->count, sizeof *losses);
    for (size_t i = 0; i < attempt->cluster->count; i++)
        losses[i] = attempt->hosts[i].is_lost ? attempt->cluster->hosts[i].loss.text : NULL;
    struct error lost;
    if (cluster_merge_errors(attempt->cluster, losses, "lost ", &lost) < 0) {
        console_say(attempt->console, "%s: %s",
                    attempt->cause == CAUSE_HOST_LOST ? "error" : "warning", lost.message);
    }
}

void attempt_report(struct attempt *attempt)
{
    if (attempt->spec->keeps_going && !attempt->is_stopping) {
        if (attempt->plan->count > 1 || attempt->status != 0)
            report_each_host(attempt);
        return;
    }
    switch (attempt->cause) {
    case CAUSE_TASK_FAILED:
        report_failed_task(attempt);
        if (!attempt->spec->keeps_going && !attempt->has_left_logs)
            job_diagnose(attempt);
        break;
    case CAUSE_TASK_REFUSED:
        report_refusal(attempt);
        break;
    case CAUSE_HOST_LOST:
        if (attempt->culprit)
            report_failed_task(attempt);
        else if (attempt->detail)
            console_say(attempt->console,
                        "error: lost %s: its agent was told to stop, as in a shutdown",
                        attempt->detail);
        break;
    case CAUSE_PREEMPTED:
        console_say(attempt->console, "the job was stopped because %s is being preempted",
                    attempt->detail);
        break;
    case CAUSE_HUNG:
        console_say(attempt->console, "error: the job hung, and --hang-timeout ended it");
        break;
    case CAUSE_SURPRISE:
        report_surprise(attempt);
        break;
    case CAUSE_NONE:
        device_use_report(attempt);
        break;
    case CAUSE_SIGNAL:
    case CAUSE_OUTPUT_FAILED:
    case CAUSE_ENOUGH:
        break;
    }
    report_lost_hosts(attempt);
}
