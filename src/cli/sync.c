#include "sync/sync.h"
#include "base/text.h"
#include "cli/command.h"
#include "io/process.h"
#include "job/remote_paths.h"
#include "job/run.h"
#include "sync/source.h"

#include <limits.h>
#include <unistd.h>

static int choose_folders(const struct invocation *call, struct manifest *manifest,
                          struct error *err)
{
    char here[PATH_MAX];
    if (!getcwd(here, sizeof here))
        return error_errno(err, "cannot find the current folder");
    manifest->source = arena_strdup(call->arena, here);
    manifest->folders = remote_folders(call, true);
    if (call->options.workdir) {
        manifest->new_folder = manifest->folders.items[0];
        return 0;
    }
    if (text_equal(here, "/") || text_equal(remote_path_in_home(call, here), "~")) {
        error_usage(err, "refusing to send all of %s", here[1] ? "the home folder" : "/");
        return error_hint(err, "run this in the project's folder, or name a destination with "
                               "--workdir");
    }
    manifest->folders.count--; /* the bare home folder */
    for (size_t i = 0; i < manifest->folders.count; i++) {
        if (text_after(manifest->folders.items[i], "~/"))
            manifest->new_folder = manifest->folders.items[i];
    }
    return 0;
}

/* The job's own survey must wait until its folder and script are there. */
static int connect_hosts(struct run *run, struct error *err)
{
    struct survey_request for_job = run->survey;
    run->survey = (struct survey_request){0};
    strings_push(run->call->arena, &run->survey.folders, ".");
    int result = run_connect(run, err);
    run->survey = for_job;
    return result;
}

/* Says each distinct outcome once. The changes of a dry run are data, so they go to `listing`. */
static void tell_outcomes(const struct run *run, struct sync_results *results, struct buf *listing)
{
    const struct cluster *cluster = &run->cluster;
    bool *is_alike = arena_array(run->call->arena, cluster->count, sizeof *is_alike);
    for (size_t i = 0; i < cluster->count; i++) {
        const char *outcome = results->outcomes[i];
        if (!outcome)
            continue;
        for (size_t other = 0; other < cluster->count; other++) {
            is_alike[other] = text_equal(results->outcomes[other], outcome) &&
                              text_equal(results->changes[other], results->changes[i]);
            if (is_alike[other])
                results->outcomes[other] = NULL;
        }
        const char *hosts = cluster_describe_hosts(cluster, is_alike);
        if (!run->call->options.quiet)
            say("%s: %s", hosts, outcome);
        if (results->changes[i])
            buf_printf(listing, "%s:\n%s", hosts, results->changes[i]);
    }
}

int run_sync(struct run *run, struct error *err)
{
    struct invocation *call = run->call;
    if (run->target.remote_count == 0) {
        const struct share *share = &run->target.share;
        if (share->only_host == NO_WORKER)
            say("nothing to send: every host is this machine");
        else
            say("nothing to send: this slicerun has only its own host, because of %s",
                share->reason);
        return 0;
    }
    struct manifest manifest = {.deletes = call->options.deletes,
                                .is_dry_run = call->options.dry_run};
    /* The scan blocks, so it comes before there are heartbeats to keep up. */
    if (choose_folders(call, &manifest, err) < 0 || source_scan(call->arena, &manifest, err) < 0)
        return -1;
    if (manifest.count == 0) {
        error_usage(err, "%s has no file to send", manifest.source);
        return error_hint(err, "it is empty, or a " IGNORE_FILE " in or above it ignores it all");
    }
    struct sync_results results;
    if (connect_hosts(run, err) < 0)
        return -1;
    if (sync_hosts(&run->cluster, &run->target.ssh, manifest, &results, err) < 0) {
        call->failure_status = run->cluster.signal ? EXIT_SIGNAL_BASE + run->cluster.signal : 0;
        return -1;
    }
    SCOPED_BUF listing = {0};
    tell_outcomes(run, &results, &listing);
    int status = print(&listing, err);
    if (cluster_merge_errors(&run->cluster, results.failures, "cannot sync ", err) == 0)
        return status;
    call->failure_status = results.has_lost_host ? EXIT_HOST_LOST : 0;
    return error_hint(err, "%s", results.hint ? results.hint : "");
}

static int sync_command(struct invocation *call, struct error *err)
{
    SCOPED_RUN run = {0};
    if (call->options.operands.count > 0) {
        error_usage(err, "sync sends the current folder, and takes no '%s'",
                    call->options.operands.items[0]);
        return error_hint(err, "--workdir names the folder on the hosts");
    }
    if (run_configure(&run, call, err) < 0 || run_open(&run, err) < 0)
        return -1;
    return run_sync(&run, err);
}

const struct command SYNC_COMMAND = {
    .name = "sync",
    .bit = FOR_SYNC,
    .operands = "",
    .summary = "Send what has changed in this folder to every host.",
    .run = sync_command,
};
