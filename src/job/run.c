#include "job/run.h"

#include "base/text.h"
#include "job/handover.h"
#include "job/inject.h"
#include "job/plan_output.h"
#include "machine/machine.h"
#include "records/detach.h"
#include "supervisor/supervise.h"
#include "topology/part.h"
#include "topology/pci.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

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

/* The file's TPU is meant for a machine that is not part of one. */
static void take_tpu_from_config(struct invocation *call, const struct config *config)
{
    struct options *options = &call->options;
    bool is_wanted = config->tpu_use_cluster || options->tpu_cluster ||
                     !(call->command->bit & (FOR_LAUNCH | FOR_TEST));
    if (!options->tpu_zone)
        options->tpu_zone = config->tpu_zone;
    is_wanted &= !options->cpu && !options->multi_gpu && !options->use_fsdp;
    if (config->tpu_name && is_wanted && !options->no_tpu_cluster && !place_is_named(options) &&
        pci_find_chips(machine_root(call->env)).count == 0)
        strings_push(call->arena, &options->tpu_names, config->tpu_name);
    /* A config for a pod may also serve a trial on this machine. */
    if (is_wanted && !options->virtual_type && call->command->bit != FOR_SYNC)
        options->tpu_use_sudo |= config->tpu_use_sudo;
}

int run_configure(struct run *run, struct invocation *call, struct error *err)
{
    const struct options *options = &call->options;
    *run = (struct run){.call = call, .config = config_defaults(), .parent_fd = -1};
    /* As in Accelerate, --cpu skips the default file; and torchrun knows nothing of it. */
    bool skips_default = options->cpu || (options->torchrun.is_used && !options->tpu_cluster);
    if ((options->config_file || !skips_default) &&
        config_load(call->arena, options->config_file, call->env, &run->config, err) < 0)
        return -1;
    for (size_t i = 0; i < run->config.warnings.count; i++)
        say("warning: %s", run->config.warnings.items[i]);
    if (run->config.tpu_vm.count > 0)
        say("warning: %s: tpu_vm is not used; --workers selects hosts", run->config.path);
    take_tpu_from_config(call, &run->config);
    return add_user_variables(run, run->config.tpu_env, "tpu_env", err) < 0
               ? -1
               : add_user_variables(run, options->env, "--env", err);
}

int run_open(struct run *run, struct error *err)
{
    const struct options *options = &run->call->options;
    if (options->json && !options->dry_run)
        return error_usage(err, "--json prints the plan, so it needs --dry-run");
    if (options->deletes && !options->sync && run->call->command->bit != FOR_SYNC)
        return error_usage(err, "--delete needs --sync");
    if (options->detach && !options->dry_run) {
        run->parent_fd = detach_begin(err);
        if (run->parent_fd < 0)
            return -1;
    }
    if (target_open(run->call, &run->config, &run->target, err) < 0 || run_select(run, err) < 0)
        return -1;
    return target_route(run->call, &run->target, err);
}

static void keep_own_hosts(const struct run *run, struct plan *plan)
{
    bool *is_ours = arena_array(run->call->arena, plan->hosts.count, sizeof *is_ours);
    int only = run->target.share.only_host;
    for (size_t i = 0; i < plan->hosts.count; i++) {
        is_ours[i] = run->cluster.hosts ? run->cluster.hosts[i].route != NULL
                                        : only == NO_WORKER || (size_t)only == i;
    }
    plan_keep_hosts(plan, is_ours);
}

static void announce(const struct run *run, const struct plan *plan)
{
    const struct invocation *call = run->call;
    const struct target *target = &run->target;
    /* A virtual run always says that it is one. */
    if (target->is_virtual || (!call->options.quiet && call->command->bit != FOR_EXEC))
        say("%s: %s", target_summary(call->arena, target), plan->summary);
    if (target->share.only_host != NO_WORKER && target->hosts.count > 1) {
        say("starting only worker %d's share, because of %s; each other host needs the same "
            "command",
            target->workers.at[target->share.only_host], target->share.reason);
    }
    const char *caveat = part_caveat(target->place.slices);
    if (caveat && target->device == DEVICE_TPU && call->command->bit != FOR_EXEC)
        say("%s", caveat);
    for (size_t i = 0; i < plan->notes.count; i++)
        say("%s", plan->notes.items[i]);
}

static int announce_detached(const struct record *record, struct error *err)
{
    say("detached; see `slicerun logs -f %s`, `slicerun jobs` and `slicerun stop`", record->id);
    SCOPED_BUF id = {0};
    buf_printf(&id, "%s\n", record->id);
    return print(&id, err);
}

/* This machine keeps a record too, which says where the real one is. */
static int hand_over(struct run *run, const struct plan *plan, struct job_options options,
                     struct record *record, struct error *err)
{
    const struct invocation *call = run->call;
    char path[PATH_MAX];
    record->supervisor = *run->cluster.hosts[0].route->login;
    if (call->options.ssh_config && realpath(call->options.ssh_config, path))
        record->ssh_config = arena_strdup(call->arena, path);
    if (record_create(call->arena, NULL, call->env, record, err) < 0)
        return -1;
    struct orders orders = {.record = *record,
                            .log_dir = call->options.log_dir,
                            .plan = *plan,
                            .survey = run->survey,
                            .options = options,
                            .host_timeout_ms = call->options.host_timeout_ms,
                            .uses_sudo = call->options.tpu_use_sudo};
    if (handover(&run->cluster, &run->target.ssh, &orders, err) == 0)
        return announce_detached(record, err);
    record_remove(record, call->env);
    return -1;
}

int run_start(struct run *run, struct plan *plan, struct job_options options, struct error *err)
{
    const struct invocation *call = run->call;
    if (inject_prepare(call, &run->target, &options, err) < 0)
        return -1;
    size_t whole_count = plan->count;
    keep_own_hosts(run, plan);
    if (plan->count < whole_count) /* the other hosts' launchers would not follow */
        options.replanner = NULL;
    if (plan->count == 0) {
        say("another slicerun is already running this command on this host; leaving it to that");
        return 0;
    }
    announce(run, plan);
    if (call->options.dry_run)
        return plan_print(plan, run->target.workers, call->options.json, err);

    options.grace_ms = call->options.grace_ms;
    options.preemption_grace_ms = call->options.preemption_grace_ms;
    options.hang_warning_ms = options.keeps_going ? 0 : call->options.hang_warning_ms;
    options.hang_timeout_ms = call->options.hang_timeout_ms;
    options.is_detached = call->options.detach;
    options.is_quiet = call->options.quiet;
    options.max_restarts = call->options.max_restarts;
    struct record record = {.command = call->words,
                            .target = target_summary(call->arena, &run->target)};
    if (call->options.detach && run->target.remote_count == run->target.hosts.count)
        return hand_over(run, plan, options, &record, err);
    if (record_create(call->arena, call->options.log_dir, call->env, &record, err) < 0)
        return -1;
    if (!call->options.quiet && call->command->bit != FOR_EXEC)
        say("logs are in %s", record.folder);
    if (call->options.detach &&
        (announce_detached(&record, err) < 0 || detach_commit(run->parent_fd, &record, err) < 0))
        return -1;
    return supervise(&run->cluster, &run->survey, plan, options, &record, err);
}

void run_close(struct run *run)
{
    cluster_close(&run->cluster);
    target_close(&run->target);
}
