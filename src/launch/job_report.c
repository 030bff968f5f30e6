#include "launch/job_state.h"

#include "base/text.h"
#include "launch/device_use.h"
#include "launch/job_diagnosis.h"
#include "plan/surprise.h"

#include <string.h>

static void report_failed_task(struct job *job)
{
    const struct job_task *task = job->culprit;
    const char *name = task_describe(job->arena, task);
    SCOPED_BUF last = {0};
    task_append_last_output(task, &last);
    if (last.size == 0) {
        console_say(job->console, "%s %s, with no output", name, task->ending);
        return;
    }
    console_say(job->console, "%s %s; its last output:\n%s", name, task->ending, buf_text(&last));
    console_say(job->console, "the whole log is %s", task->log_path);
}

/* Hosts that ended alike share a line. */
static void report_each_host(struct job *job)
{
    size_t count = job->cluster->count;
    const char **endings = arena_array(job->arena, count, sizeof *endings);
    for (size_t i = 0; i < job->plan->count; i++) {
        const struct job_task *task = &job->tasks[i];
        endings[task->host->index] =
            task->has_exited ? task->ending
                             : arena_printf(job->arena, "was lost: %s", task->host->loss.text);
    }
    bool *is_member = arena_array(job->arena, count, sizeof *is_member);
    for (size_t i = 0; i < count; i++) {
        const char *ending = endings[i];
        if (!ending)
            continue;
        for (size_t other = 0; other < count; other++) {
            is_member[other] = text_equal(endings[other], ending);
            if (is_member[other])
                endings[other] = NULL;
        }
        console_say(job->console, "%s: %s", cluster_describe_hosts(job->cluster, is_member),
                    ending);
    }
}

/* The worker sent "message<tab>hint". */
static void report_refusal(struct job *job)
{
    int size = (int)strcspn(job->detail, "\t");
    bool has_one_host = job->cluster->count == 1 || !job->culprit->host->route->is_remote;
    console_say(job->console, "error: %s%s%.*s",
                has_one_host ? "" : host_describe(job->culprit->host), has_one_host ? "" : ": ",
                size, job->detail);
    if (job->detail[size])
        console_say(job->console, "hint: %s", job->detail + size + 1);
}

static void report_surprise(struct job *job)
{
    const struct surprise *what = job->surprise.what;
    if (job->options->replanner) {
        console_say(job->console, "at %s the script %s, so it needs other processes",
                    job->surprise.where, what->deed);
        return;
    }
    console_say(job->console, "error: at %s the script %s, so it needs other processes",
                job->surprise.where, what->deed);
    console_say(job->console, "hint: launch it with --process-model %s", what->model);
}

/* Whatever ended the job, these hosts could not confirm that it has. */
static void report_lost_hosts(struct job *job)
{
    const char **losses = arena_array(job->arena, job->cluster->count, sizeof *losses);
    for (size_t i = 0; i < job->cluster->count; i++)
        losses[i] = job->hosts[i].is_lost ? job->cluster->hosts[i].loss.text : NULL;
    struct error lost;
    if (cluster_merge_errors(job->cluster, losses, "lost ", &lost) < 0) {
        console_say(job->console, "%s: %s", job->cause == CAUSE_HOST_LOST ? "error" : "warning",
                    lost.message);
    }
}

void job_report(struct job *job)
{
    if (job->options->keeps_going && !job->is_stopping) {
        if (job->plan->count > 1 || job->status != 0)
            report_each_host(job);
        return;
    }
    switch (job->cause) {
    case CAUSE_TASK_FAILED:
        report_failed_task(job);
        if (!job->options->keeps_going)
            job_diagnose(job);
        break;
    case CAUSE_TASK_REFUSED:
        report_refusal(job);
        break;
    case CAUSE_HOST_LOST:
        if (job->culprit)
            report_failed_task(job);
        break;
    case CAUSE_PREEMPTED:
        console_say(job->console, "the job was stopped because %s is being preempted", job->detail);
        break;
    case CAUSE_HUNG:
        console_say(job->console, "error: the job hung, and --hang-timeout ended it");
        break;
    case CAUSE_SURPRISE:
        report_surprise(job);
        break;
    case CAUSE_NONE:
        device_use_report(job);
        break;
    case CAUSE_SIGNAL:
    case CAUSE_OUTPUT_FAILED:
        break;
    }
    report_lost_hosts(job);
}
