#include "base/file.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/describe/describe.h"
#include "cli/job_lookup.h"
#include "io/process.h"
#include "view/lines.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { POLL_MS = 100, CHUNK_SIZE = 1 << 16 };

struct log {
    int fd;
    const char *path;
    const char *label; /* NULL: it is printed as it is */
    struct lines lines;
};

struct logs {
    struct log *all;
    size_t count;
};

static int add_log(struct arena *arena, struct logs *logs, const char *folder, const char *name,
                   const char *label, struct error *err)
{
    const char *path = arena_printf(arena, "%s/%s", folder, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? 0 : error_errno(err, "cannot read %s", path);
    logs->all = arena_grow(arena, logs->all, logs->count, sizeof *logs->all);
    logs->all[logs->count++] = (struct log){.fd = fd, .path = path, .label = label};
    return 0;
}

static int is_rank_log(const struct dirent *entry)
{
    return entry->d_name[0] == 'w' && text_ends_with(entry->d_name, ".log");
}

/* A detached job has all its output in order. Any other has only each rank's. */
static int open_logs(struct arena *arena, const char *folder, struct logs *logs, struct error *err)
{
    int status = add_log(arena, logs, folder, RECORD_OUTPUT_FILE, NULL, err);
    if (status < 0 || logs->count > 0)
        return status;
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_rank_log, versionsort);
    if (count < 0)
        return error_errno(err, "cannot read %s", folder);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        const char *label =
            arena_printf(arena, "[%.*s] ", (int)(strlen(name) - strlen(".log")), name);
        if (status == 0)
            status = add_log(arena, logs, folder, name, count > 1 ? label : NULL, err);
        free(entries[i]);
    }
    free(entries);
    return status;
}

static int print_new(struct log *log, bool is_last_look, struct error *err)
{
    char chunk[CHUNK_SIZE];
    SCOPED_BUF out = {0};
    int status = 0;
    for (ssize_t got = 1; got > 0 && status == 0; buf_truncate(&out, 0)) {
        got = read(log->fd, chunk, sizeof chunk);
        if (got < 0)
            return error_errno(err, "cannot read %s", log->path);
        if (got > 0 && log->label)
            lines_add(&log->lines, chunk, (size_t)got, log->label, &out);
        else if (got > 0)
            buf_append(&out, chunk, (size_t)got);
        else if (is_last_look)
            lines_finish(&log->lines, log->label, &out);
        status = print_exactly(&out, err);
    }
    return status;
}

static int print_logs(const struct invocation *call, const struct record *record, struct error *err)
{
    /* Following needs one more descriptor, to see whether the job still runs. */
    int reserve = dup(STDIN_FILENO);
    struct logs logs = {0};
    int status = open_logs(call->arena, record->folder, &logs, err);
    fd_close(&reserve);
    for (bool is_last_look = false; !is_last_look && status == 0;) {
        is_last_look = !call->options.follow || !record_is_running(record);
        for (size_t i = 0; i < logs.count && status == 0; i++)
            status = print_new(&logs.all[i], is_last_look, err);
        if (!is_last_look && poll(&(struct pollfd){.fd = STDOUT_FILENO}, 1, POLL_MS) > 0)
            status = EXIT_SIGNAL_BASE + SIGPIPE;
    }
    for (size_t i = 0; i < logs.count; i++) {
        SCOPED_BUF unprinted = {0};
        lines_finish(&logs.all[i].lines, "", &unprinted);
        close(logs.all[i].fd);
    }
    return status;
}

static int logs(const struct invocation *call, struct error *err)
{
    const char *command = call->options.follow ? "logs -f" : "logs";
    const char *id = job_operand(call, err);
    if (id && describe_names_hosts(&call->options.job))
        return job_ask_named_host(call, arena_printf(call->arena, "%s %s", command, id), err);
    struct record record;
    if (!id || job_lookup(call, false, &record, err) < 0)
        return -1;
    if (!record.supervisor.destination)
        return print_logs(call, &record, err);
    return job_ask_supervisor(call, &record, arena_printf(call->arena, "%s %s", command, record.id),
                              NULL, err);
}

const struct command LOGS_COMMAND = {
    .name = "logs",
    .bit = FOR_LOGS,
    .operands = "[JOB]",
    .summary = "Print a job's output; the latest job's unless one is named.",
    .run = logs,
};
