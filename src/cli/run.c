#include "cli/run.h"

#include "base/text.h"
#include "cli/plan_output.h"

#include <stdlib.h>
#include <string.h>

enum { HOST_TIMEOUT_MS = 20000 };

static int add_user_variables(struct run *run, struct strings assignments, const char *source,
                              struct error *err)
{
    const struct invocation *call = run->call;
    for (size_t i = 0; i < assignments.count; i++) {
        const char *assignment = assignments.items[i];
        size_t size = strcspn(assignment, "=");
        const char *name = arena_strndup(call->arena, assignment, size);
        const char *value = assignment[size] ? assignment + size + 1 : getenv(name);
        if (size == 0)
            return error_usage(err, "%s: '%s' is not NAME=VALUE", source, assignment);
        if (!value)
            return error_usage(err, "%s: %s has no value, and is not set here", source, name);
        env_set(call->arena, &run->user_env, name, value);
    }
    return 0;
}

int run_open(struct run *run, const struct invocation *call, struct error *err)
{
    const struct options *options = &call->options;
    *run = (struct run){.call = call, .config = config_defaults()};
    if (options->json && !options->dry_run)
        return error_usage(err, "--json prints the plan, so it needs --dry-run");
    /* As in Accelerate, --cpu skips the default file. */
    if ((options->config_file || !options->cpu) &&
        config_load(call->arena, options->config_file, call->env, &run->config, err) < 0)
        return -1;
    for (size_t i = 0; i < run->config.warnings.count; i++)
        say("warning: %s", run->config.warnings.items[i]);
    if (add_user_variables(run, run->config.tpu_env, "tpu_env", err) < 0 ||
        add_user_variables(run, options->env, "--env", err) < 0)
        return -1;
    return target_open(call, &run->config, &run->target, err);
}

/* A problem that every host has is the job's, and needs no list of hosts. */
static int check_surveys(const struct cluster *cluster, const struct survey *first,
                         struct error *err)
{
    const char **problems = arena_array(cluster->arena, cluster->count, sizeof *problems);
    const struct error *example = NULL;
    bool is_general = true;
    for (size_t i = 0; i < cluster->count; i++) {
        const struct host *host = &cluster->hosts[i];
        if (!host->route)
            continue;
        if (host->survey->has_failed) {
            example = &host->survey->problem;
            problems[i] = example->message;
        }
        is_general &= !host->route->is_remote && text_equal(problems[i], first->problem.message);
    }
    if (!example)
        return 0;
    *err = *example;
    if (!is_general) {
        cluster_merge_errors(cluster, problems, err);
        error_hint(err, "%s", example->hint);
        err->is_usage = example->is_usage;
    }
    return -1;
}

static const struct survey *
survey_this_machine(const struct run *run, const struct survey_request *request, struct error *err)
{
    struct survey *survey = arena_array(run->call->arena, 1, sizeof *survey);
    survey_run(run->call->arena, request, survey);
    if (!survey->has_failed)
        return survey;
    if (run->call->options.hosts.count == 0) {
        *err = survey->problem;
        return NULL;
    }
    say("warning: on this machine, %s", survey->problem.message);
    survey->python = survey->python ? survey->python : request->pythons.items[0];
    survey->boot = run->call->install.boot;
    return survey;
}

const struct survey *run_survey(struct run *run, struct survey_request request, struct error *err)
{
    if (run->call->options.dry_run)
        return survey_this_machine(run, &request, err);
    struct cluster *cluster = &run->cluster;
    cluster_create(run->call->arena, cluster, run->target.routes, run->target.slice.hosts.count,
                   HOST_TIMEOUT_MS);
    if (cluster_survey(cluster, &request, err) < 0)
        return NULL;
    const struct host *first = cluster->hosts;
    while (!first->route)
        first++;
    return check_surveys(cluster, first->survey, err) < 0 ? NULL : first->survey;
}

static void announce(const struct run *run, const struct plan *plan)
{
    const struct target *target = &run->target;
    /* A virtual run always says that it is one. */
    if (!run->call->options.quiet || target->is_virtual)
        say("%s: %s", target_summary(run->call->arena, target), plan->summary);
    if (target->only_host != NO_WORKER && plan->hosts.count > 1)
        say("starting worker %d's share only; the other hosts must be started alike",
            target->only_host);
    for (size_t i = 0; i < plan->notes.count; i++)
        say("%s", plan->notes.items[i]);
}

int run_start(struct run *run, struct plan *plan, struct job_options options, struct error *err)
{
    const struct invocation *call = run->call;
    if (run->target.only_host != NO_WORKER)
        plan_keep_host(plan, run->target.only_host);
    if (call->options.dry_run) {
        announce(run, plan);
        return plan_print(plan, call->options.json, err);
    }
    if (record_create(call->arena, call->options.log_dir, call->env, &run->record, err) < 0)
        return -1;
    announce(run, plan);
    if (!call->options.quiet && !options.keeps_going)
        say("logs are in %s", run->record.folder);
    options.record = &run->record;
    options.grace_ms = call->options.grace_ms;
    return job_run(&run->cluster, plan, &options, err);
}

void run_close(struct run *run)
{
    cluster_close(&run->cluster);
    target_close(&run->target);
}
