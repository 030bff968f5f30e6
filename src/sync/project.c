/* Sends the current folder to a target's hosts, and says what became of it. */
#include "base/message.h"
#include "base/text.h"
#include "sync/source.h"
#include "sync/sync.h"

#include <limits.h>
#include <unistd.h>

static int choose_folders(const struct target *target, struct manifest *manifest, struct error *err)
{
    char here[PATH_MAX];
    if (!getcwd(here, sizeof here))
        return error_errno(err, "cannot find the current folder");
    manifest->source = arena_strdup(target->arena, here);
    manifest->folders = target->spec->remote_folders;
    if (target->spec->workdir) {
        manifest->new_folder = manifest->folders.items[0];
        return 0;
    }
    if (text_equal(here, "/") || text_equal(manifest->folders.items[0], "~")) {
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
static int connect_hosts(struct target *target, struct error *err)
{
    struct survey_request for_job = target->survey;
    target->survey = (struct survey_request){0};
    strings_push(target->arena, &target->survey.folders, ".");
    int result = target_connect(target, err);
    target->survey = for_job;
    return result;
}

/* Says each distinct outcome once. The changes of a dry run are data, so they go to `listing`. */
static void tell_outcomes(const struct target *target, struct sync_results *results,
                          struct buf *listing)
{
    const struct cluster *cluster = &target->cluster;
    bool *is_alike = arena_array(target->arena, cluster->count, sizeof *is_alike);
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
        if (!target->spec->quiet)
            say("%s: %s", hosts, outcome);
        if (results->changes[i])
            buf_printf(listing, "%s:\n%s", hosts, results->changes[i]);
    }
}

int sync_project(struct target *target, bool is_dry_run, struct error *err)
{
    if (target->remote_count == 0) {
        const struct share *share = &target->share;
        if (share->only_host == NO_WORKER)
            say("nothing to send: every host is this machine");
        else
            say("nothing to send: this slicerun has only its own host, because of %s",
                share->reason);
        return 0;
    }
    struct manifest manifest = {.deletes = target->spec->deletes, .is_dry_run = is_dry_run};
    /* The scan blocks, so it comes before there are heartbeats to keep up. */
    if (choose_folders(target, &manifest, err) < 0 ||
        source_scan(target->arena, &manifest, err) < 0)
        return -1;
    if (manifest.count == 0) {
        error_usage(err, "%s has no file to send", manifest.source);
        return error_hint(err, "it is empty, or a " IGNORE_FILE " in or above it ignores it all");
    }
    struct sync_results results;
    if (connect_hosts(target, err) < 0)
        return -1;
    if (sync_hosts(&target->cluster, &target->ssh, manifest, &results, err) < 0) {
        return target->cluster.signal ? target_blame_hosts(target, err) : -1;
    }
    SCOPED_BUF listing = {0};
    tell_outcomes(target, &results, &listing);
    int status = print(&listing, err);
    if (cluster_merge_errors(&target->cluster, results.failures, "cannot sync ", err) == 0)
        return status;
    if (results.has_lost_host)
        error_mark(err, ERROR_HOST_LOST);
    return error_hint(err, "%s", results.hint ? results.hint : "");
}

int sync_if_asked(struct target *target, struct error *err)
{
    if (target->pod.disks.folder)
        return sync_to_virtual_disks(target, err);
    return target->spec->sync && !target->spec->dry_run ? sync_project(target, false, err) : 0;
}
