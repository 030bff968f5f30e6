#include "job/run.h"

#include "base/hash.h"
#include "base/text.h"
#include "hosts/layout_cache.h"
#include "io/process.h"
#include "job/remote_paths.h"

#include <arpa/inet.h>
#include <string.h>

/* Launchers that were given the same words are running the same job. */
static uint64_t hash_words(struct strings words)
{
    uint64_t hash = HASH_START;
    for (size_t i = 0; i < words.count; i++)
        hash = hash_bytes(hash, words.items[i], strlen(words.items[i]) + 1);
    return hash | 1;
}

int run_connect_once(struct run *run, struct error *err)
{
    const struct invocation *call = run->call;
    if (!run->cluster.hosts) {
        cluster_create(call->arena, &run->cluster, run->target.routes, run->target.hosts.count,
                       call->options.host_timeout_ms);
        run->cluster.is_quiet = call->options.quiet;
    }
    return cluster_survey(&run->cluster, &run->survey, err);
}

int run_connect(struct run *run, struct error *err)
{
    if (run->survey.folders.count == 0 &&
        (run->target.remote_count > 0 || run->call->options.workdir))
        run->survey.folders = remote_folders(run->call, run->target.remote_count > 0);
    if (run->target.share.may_have_siblings)
        run->survey.claim = hash_words(run->call->words);
    int result = run_connect_once(run, err);
    while (result < 0 && !run->cluster.signal && cluster_was_denied(&run->cluster)) {
        cluster_close(&run->cluster);
        if (target_regain_access(run->call, &run->target, err) < 0)
            break;
        result = run_connect_once(run, err);
    }
    if (result < 0 && !err->is_usage)
        run->call->failure_status =
            run->cluster.signal ? EXIT_SIGNAL_BASE + run->cluster.signal : EXIT_HOST_LOST;
    return result;
}

static int check_same_script(const struct run *run, struct error *err)
{
    const char *program = run->survey.program;
    struct survey here;
    survey_run(run->call->arena,
               &(struct survey_request){.kind = run->survey.kind, .program = program}, &here);
    if (cluster_check_script(&run->cluster, program, here.script.hash, err) < 0)
        return error_hint(err, "add --sync to send this folder to every host");
    if (here.script.hash &&
        here.script.hash != cluster_first_host(&run->cluster)->survey->script.hash)
        say("warning: the hosts' %s differs from this machine's; --sync sends it", program);
    return 0;
}

static int learn_type(struct run *run, const struct host *first, struct error *err)
{
    struct target *target = &run->target;
    struct slice *slice = target->place.slices;
    if (first->survey->accelerator_type) {
        target->device = DEVICE_TPU;
        if (place_set_type(slice, first->survey->accelerator_type, "the first host", err) < 0)
            return error_hint(err,
                              "list every host of the pod, and choose among them with --workers");
        target->layout_path = layout_cache_path(run->call->arena, run->call->env, slice);
        return 0;
    }
    if (!target->needs_tpu)
        return 0;
    error_usage(err, "a TPU was asked for, and %s has none", host_describe(first));
    return error_hint(err, "add --accelerator-type TYPE if it does, or --cpu to do without");
}

/* A listed name may be an alias from the ssh config, or a public address that peers cannot use.
 * The address at which ssh arrived is neither; a loopback one serves only within one machine. */
static void learn_addresses(struct run *run)
{
    const struct cluster *cluster = &run->cluster;
    struct strings addresses = {0};
    for (size_t i = 0; i < cluster->count; i++) {
        const struct survey *survey = cluster->hosts[i].survey;
        struct in_addr parsed;
        if (!survey->address || inet_pton(AF_INET, survey->address, &parsed) != 1 ||
            (text_after(survey->address, "127.") &&
             !text_equal(survey->boot_id,
                         cluster->hosts[(i + 1) % cluster->count].survey->boot_id)))
            return;
        strings_push(run->call->arena, &addresses, survey->address);
    }
    run->target.place.slices->hosts = addresses;
}

/* The plan must override what the hosts have set, whatever this machine has. */
static void learn_stale_variables(struct run *run)
{
    if (run->target.remote_count == run->cluster.count)
        run->target.inherited = (struct env){0};
    for (size_t i = 0; i < run->cluster.count; i++) {
        const struct host *host = &run->cluster.hosts[i];
        for (size_t v = 0; host->route && v < host->survey->stale_variables.count; v++)
            env_set(run->call->arena, &run->target.inherited,
                    host->survey->stale_variables.items[v], "");
    }
}

static void leave_claimed_hosts(struct run *run)
{
    bool is_redundant = false;
    for (size_t i = 0; i < run->cluster.count; i++) {
        const struct host *host = &run->cluster.hosts[i];
        is_redundant |=
            host->route && !host->route->is_remote && host->survey->is_claimed_elsewhere;
    }
    for (size_t i = 0; i < run->cluster.count; i++) {
        struct host *host = &run->cluster.hosts[i];
        if (host->route && (is_redundant || host->survey->is_claimed_elsewhere))
            cluster_drop(host);
    }
}

void run_disconnect(struct run *run)
{
    cluster_close(&run->cluster);
    run->survey = (struct survey_request){0};
}

int run_learn_type(struct run *run, struct numbers workers, struct error *err)
{
    struct target *target = &run->target;
    if (target_route(run->call, target, err) < 0)
        return -1;
    /* A host that the job will not use may well be down. */
    for (size_t i = 0; i < target->hosts.count && target->share.only_host == NO_WORKER; i++) {
        bool is_known = workers.count && (size_t)workers.at[0] < target->hosts.count;
        if (i != (is_known ? (size_t)workers.at[0] : 0))
            target->routes[i].argv = (struct strings){0};
    }
    run->survey.wants_type = true;
    if (run_connect(run, err) < 0 || cluster_check_surveys(&run->cluster, err) < 0 ||
        learn_type(run, cluster_first_host(&run->cluster), err) < 0)
        return -1;
    run_disconnect(run);
    return 0;
}

static void learn_about_hosts(struct run *run)
{
    if (run->target.place.kind == PLACE_LISTED && run->target.share.only_host == NO_WORKER)
        learn_addresses(run);
    learn_stale_variables(run);
}

int run_reach(struct run *run, struct error *err)
{
    run->survey.awaits_chips = true;
    if (run_connect(run, err) < 0)
        return -1;
    learn_about_hosts(run);
    return 0;
}

static const struct survey *survey_this_machine(const struct run *run, struct error *err)
{
    const struct survey_request *request = &run->survey;
    struct survey *survey = arena_array(run->call->arena, 1, sizeof *survey);
    survey_run(run->call->arena, request, survey);
    if (!survey->has_failed)
        return survey;
    if (run->target.place.kind == PLACE_HERE || run->target.place.kind == PLACE_VIRTUAL) {
        *err = survey->problem;
        return NULL;
    }
    say("warning: on this machine, %s", survey->problem.message);
    survey->python = survey->python ? survey->python : request->pythons.items[0];
    survey->boot = run->call->install.boot;
    return survey;
}

const struct survey *run_survey(struct run *run, struct error *err)
{
    struct target *target = &run->target;
    bool is_job = run->call->command->bit != FOR_EXEC;
    bool lacks_type = is_job && target->place.kind == PLACE_LISTED && target->device == DEVICE_ANY;
    if (run->call->options.dry_run && lacks_type) {
        error_usage(err, "a dry run asks the hosts nothing, so it cannot tell what they have");
        error_hint(err, "add --accelerator-type TYPE or --cpu");
        return NULL;
    }
    if (run->call->options.dry_run)
        return survey_this_machine(run, err);

    run->survey.wants_type = lacks_type;
    run->survey.awaits_chips = is_job;
    if ((run->call->options.sync && run_sync(run, err) < 0) || run_connect(run, err) < 0)
        return NULL;
    if (cluster_check_surveys(&run->cluster, err) < 0) {
        if (target->remote_count > 0 && strstr(err->message, "there is no script"))
            error_hint(
                err, "add --sync to send this folder to every host, or name theirs with --workdir");
        return NULL;
    }
    const struct host *first = cluster_first_host(&run->cluster);
    const struct survey *survey = first->survey;
    if ((lacks_type && learn_type(run, first, err) < 0) ||
        (target->remote_count > 0 && run->survey.program && check_same_script(run, err) < 0))
        return NULL;
    learn_about_hosts(run);
    leave_claimed_hosts(run);
    return survey;
}
