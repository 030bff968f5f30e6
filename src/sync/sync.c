#include "sync/sync.h"

#include "base/file.h"
#include "base/message.h"
#include "base/text.h"
#include "io/process.h"
#include "sync/protocol.h"
#include "sync/summary.h"
#include "sync/tree.h"
#include "wire/lists.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { MAX_AT_ONCE = 64 };

/* From a sender's process to the launcher. Each has two optional strings. */
enum report { REPORT_WARNING = 1, REPORT_OUTCOME, REPORT_FAILURE, REPORT_LOSS };

struct transfer {
    struct sync *sync;
    size_t host;
    pid_t pid; /* 0 unless it is running */
    struct channel reports;
};

struct sync {
    struct cluster *cluster;
    const struct ssh *ssh;
    const struct manifest *manifest;
    const struct buf *request;
    struct sync_results *results;
    struct transfer *transfers;
    size_t running;
    bool has_warned;
};

static void report(int fd, enum report type, const char *text, const char *detail)
{
    SCOPED_BUF out = {0};
    size_t start = wire_begin(&out, type);
    wire_put_optional(&out, text);
    wire_put_optional(&out, detail);
    wire_end(&out, start);
    fd_write_all(fd, out.data, out.size);
}

/* Runs in the child, with all signals blocked: their handlers are the launcher's. */
static void run_sender(const struct sync *sync, const struct host *host, int fd)
{
    struct arena *arena = sync->cluster->arena;
    struct sender sender = {
        .ssh = sync->ssh, .login = host->route->login, .manifest = sync->manifest};
    struct error err;
    int result = sender_plan(&sender, sync->request, &err);
    if (result == 0) {
        report(fd, REPORT_WARNING, summary_warning(arena, &sender), NULL);
        result = sender_finish(&sender, &err);
    }
    if (result < 0)
        report(fd, err.kind == ERROR_HOST_LOST ? REPORT_LOSS : REPORT_FAILURE, err.message,
               err.hint);
    else
        report(fd, REPORT_OUTCOME, summary_outcome(arena, &sender),
               sync->manifest->is_dry_run ? summary_changes(arena, &sender) : NULL);
}

static void stop_transfer(struct transfer *transfer)
{
    if (!transfer->pid)
        return;
    channel_free(&transfer->reports);
    kill(transfer->pid, SIGKILL);
    process_wait(transfer->pid);
    transfer->pid = 0;
    transfer->sync->running--;
    loop_stop();
}

static bool on_report(void *context, struct frame *frame)
{
    const struct transfer *transfer = context;
    struct sync *sync = transfer->sync;
    struct sync_results *results = sync->results;
    const char *text = frame_optional(sync->cluster->arena, frame);
    const char *detail = frame_optional(sync->cluster->arena, frame);
    if (frame->type == REPORT_OUTCOME) {
        results->outcomes[transfer->host] = text;
        results->changes[transfer->host] = detail;
    } else if (frame->type == REPORT_FAILURE || frame->type == REPORT_LOSS) {
        results->has_lost_host |= frame->type == REPORT_LOSS;
        results->failures[transfer->host] = text;
        results->hint = results->hint ? results->hint : detail;
    } else if (text && !sync->has_warned) {
        say("warning: %s", text);
        sync->has_warned = true;
    }
    return true;
}

static void on_reports_end(void *context, UNUSED bool is_garbled)
{
    struct transfer *transfer = context;
    struct sync_results *results = transfer->sync->results;
    if (!results->outcomes[transfer->host] && !results->failures[transfer->host])
        results->failures[transfer->host] = "the process that was sending to it died";
    stop_transfer(transfer);
}

static void on_lost(void *context, struct host *host)
{
    struct sync *sync = context;
    stop_transfer(&sync->transfers[host->index]);
    if (!sync->results->outcomes[host->index]) {
        sync->results->failures[host->index] = host->loss.text;
        sync->results->has_lost_host = true;
    }
}

static int start_transfer(struct sync *sync, size_t host, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "cannot start to send");
    SCOPED_FD write_end = ends[1];
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &previous);
    pid_t launcher = getpid();
    pid_t pid = fork();
    if (pid == 0) {
        /* As with ssh, Ctrl-C is to reach the launcher alone. */
        setsid();
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() == launcher)
            run_sender(sync, &sync->cluster->hosts[host], write_end);
        _exit(EXIT_SUCCESS);
    }
    sigprocmask(SIG_SETMASK, &previous, NULL);
    if (pid < 0) {
        fd_close(&ends[0]);
        return error_errno(err, "cannot start to send");
    }
    struct transfer *transfer = &sync->transfers[host];
    *transfer = (struct transfer){
        .sync = sync,
        .host = host,
        .pid = pid,
        .reports = {.context = transfer, .on_frame = on_report, .on_end = on_reports_end}};
    channel_open(&transfer->reports, ends[0], -1);
    sync->running++;
    return 0;
}

static int run_transfers(struct sync *sync, struct error *err)
{
    struct cluster *cluster = sync->cluster;
    for (size_t next = 0; !cluster->signal;) {
        if (next < cluster->count && sync->running < MAX_AT_ONCE) {
            const struct host *host = &cluster->hosts[next];
            if (host->route && host->route->is_remote && !host->loss.text &&
                start_transfer(sync, next, err) < 0)
                return -1;
            next++;
        } else if (sync->running > 0) {
            loop_run();
        } else {
            return 0;
        }
    }
    return error_set(err, "%s while sending files", strsignal(cluster->signal));
}

int sync_hosts(struct cluster *cluster, const struct ssh *ssh, struct manifest manifest,
               struct sync_results *results, struct error *err)
{
    struct arena *arena = cluster->arena;
    *results = (struct sync_results){
        .outcomes = arena_array(arena, cluster->count, sizeof *results->outcomes),
        .changes = arena_array(arena, cluster->count, sizeof *results->changes),
        .failures = arena_array(arena, cluster->count, sizeof *results->failures)};
    /* Inode numbers cannot tell a shared folder from its copy on a cloned disk; a new name can. */
    manifest.witness = scratch_create(arena);
    SCOPED_BUF request = {0};
    size_t start = wire_begin(&request, SYNC_MANIFEST);
    manifest_put(&request, &manifest);
    wire_end(&request, start);

    struct sync sync = {.cluster = cluster,
                        .ssh = ssh,
                        .manifest = &manifest,
                        .request = &request,
                        .results = results,
                        .transfers = arena_array(arena, cluster->count, sizeof *sync.transfers)};
    cluster->listener = (struct cluster_listener){.context = &sync, .on_lost = on_lost};
    int result = request.size <= MAX_MANIFEST_SIZE
                     ? run_transfers(&sync, err)
                     : error_usage(err, "the list of %zu files is over the limit of %s",
                                   manifest.count, text_from_bytes(MAX_MANIFEST_SIZE).text);
    cluster->listener = (struct cluster_listener){0};
    for (size_t i = 0; i < cluster->count; i++)
        stop_transfer(&sync.transfers[i]);
    scratch_remove(manifest.witness);
    return result;
}
