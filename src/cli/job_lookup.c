#include "cli/job_lookup.h"

#include "base/text.h"
#include "cli/describe/describe.h"
#include "io/process.h"

#include <json-c/json.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

const char *job_operand(const struct invocation *call, struct error *err)
{
    struct strings operands = call->options.operands;
    const char *id = operands.count ? operands.items[0] : "";
    if (operands.count > 1)
        error_usage(err, "%s takes one job", call->command->name);
    else if (*id == '-' || id[strspn(id, "0123456789abcdef-")])
        error_usage(err, "there is no job '%s'", id);
    else
        return id;
    error_hint(err, "`slicerun jobs` lists the ids");
    return NULL;
}

bool job_may_be_running(const struct record *record)
{
    return record->exit_status == STILL_RUNNING &&
           (record->supervisor.destination || record_owner(record));
}

int job_lookup(const struct invocation *call, bool prefers_running, struct record *record,
               struct error *err)
{
    const char *wanted = job_operand(call, err);
    if (!wanted)
        return -1;
    const char *parent = record_default_parent(call->arena, call->env);
    struct strings ids = record_list(call->arena, call->env);
    struct strings matches = {0};
    for (size_t i = ids.count; i-- > 0 && (*wanted || prefers_running || !matches.count);) {
        if (!text_after(ids.items[i], wanted) && !text_ends_with(ids.items[i], wanted))
            continue;
        struct record candidate;
        if (record_load(call->arena, arena_printf(call->arena, "%s/%s", parent, ids.items[i]),
                        &candidate, err) < 0) {
            if (*wanted)
                return -1;
        } else if (*wanted || !prefers_running ||
                   (job_may_be_running(&candidate) &&
                    text_equal(job_state(call, &candidate), "running"))) {
            *record = candidate;
            strings_push(call->arena, &matches, ids.items[i]);
        }
    }
    if (matches.count == 1)
        return 0;
    if (matches.count > 1)
        error_usage(err, "say which job: %s", strings_join(call->arena, matches, ", "));
    else if (*wanted)
        error_usage(err, "there is no job '%s'", wanted);
    else
        error_usage(err, "there is no %sjob", prefers_running ? "running " : "");
    return error_hint(err, "`slicerun jobs` lists them");
}

/* Connecting as for a job puts this version of slicerun on the host. */
static int ask(const struct invocation *call, struct ssh *ssh, const struct login *login,
               const char *arguments, struct buf *out, struct error *err)
{
    struct route route = ssh_route(ssh, login, login->destination, false);
    struct cluster cluster = {0};
    cluster_create(call->arena, &cluster, &route, 1, call->options.job.host_timeout_ms);
    int result = cluster_survey(&cluster, &(struct survey_request){0}, err);
    cluster_close(&cluster);
    if (result < 0)
        return -1;

    struct strings argv = ssh_slicerun_argv(ssh, login, arguments, false);
    if (out)
        return process_capture(argv, (struct env){0}, out, NULL, err);
    int fds[] = {-1, STDOUT_FILENO, STDERR_FILENO};
    pid_t pid = process_spawn(
        &(struct spawn){
            .argv = argv, .fds = fds, .fd_count = COUNT_OF(fds), .signal_if_orphaned = SIGTERM},
        err);
    return pid < 0 ? -1 : process_wait(pid);
}

int job_ask_supervisor(const struct invocation *call, const struct record *record,
                       const char *arguments, struct buf *out, struct error *err)
{
    struct ssh ssh;
    const char *config =
        call->options.job.ssh_config ? call->options.job.ssh_config : record->ssh_config;
    if (ssh_create(call->arena, &call->install, config, &record->supervisor,
                   call->options.job.host_timeout_ms, &ssh, err) < 0)
        return -1;
    return ask(call, &ssh, &record->supervisor, arguments, out, err);
}

int job_ask_named_host(const struct invocation *call, const char *arguments, struct error *err)
{
    SCOPED_TARGET target = {0};
    struct ssh ssh;
    if (describe_slices(call, &target, err) < 0 ||
        ssh_create(call->arena, &call->install, call->options.job.ssh_config, target.logins,
                   call->options.job.host_timeout_ms, &ssh, err) < 0)
        return -1;
    return ask(call, &ssh, target.logins, arguments, NULL, err);
}

/* Once a job has ended, this machine's record says so too, and the host is asked no more. */
static const char *ask_for_state(const struct invocation *call, struct record *record)
{
    SCOPED_BUF answer = {0};
    struct error err = {.message = "its host has no record of it"};
    const char *arguments = arena_printf(call->arena, "jobs --json %s", record->id);
    if (job_ask_supervisor(call, record, arguments, &answer, &err) != 0) {
        say("warning: job %s: %s", record->id, err.message);
        return "unknown";
    }
    /* A login shell may have printed something first. */
    const char *start = strstr(buf_text(&answer), JOBS_JSON_START);
    json_object *root = json_tokener_parse(start ? start : "");
    json_object *job = NULL;
    json_pointer_get(root, "/jobs/0", &job);
    json_object *status = json_object_object_get(job, "exit_status");
    const char *state = json_object_get_string(json_object_object_get(job, "state"));
    state = state ? arena_strdup(call->arena, state) : "unknown";
    if (status) {
        record->exit_status = json_object_get_int(status);
        record->ended = json_object_get_int64(json_object_object_get(job, "ended"));
        record->outcome = state;
        record_save(record, &err);
    }
    json_object_put(root);
    return state;
}

const char *job_state(const struct invocation *call, struct record *record)
{
    struct error ignored;
    if (record->exit_status == STILL_RUNNING && record->supervisor.destination)
        return ask_for_state(call, record);
    if (record->exit_status == STILL_RUNNING && record_owner(record))
        return "running";
    /* It may have ended between the two looks. */
    if (record->exit_status == STILL_RUNNING &&
        (record_load(call->arena, record->folder, record, &ignored) < 0 ||
         record->exit_status == STILL_RUNNING))
        return record_is_owned(record) ? "unknown" : "died";
    return record->outcome;
}
