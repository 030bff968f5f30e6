/* An attempt's logs: opening them, telling of their gaps, and waiting for their last writes. */
#include "supervisor/attempt_state.h"

#include "base/message.h"
#include "base/timeouts.h"

#include <errno.h>

/* Whatever has become of the folder, only a lack of descriptors is worse than having no log. */
int logs_open(struct attempt *attempt, struct error *err)
{
    for (size_t i = 0; i < attempt->plan->count; i++) {
        struct task *task = &attempt->tasks[i];
        int fd = task_open_log(task, attempt->supervision->log_folder);
        if (fd < 0 && (errno == EMFILE || errno == ENFILE))
            return error_errno(err, "cannot create %s", task->log_path);
        task->has_lost_output = fd < 0;
        if (fd < 0)
            say(GAP_WARNING, task->log_path, error_cause(errno).text);
        log_writer_adopt(attempt->logs, i, fd);
    }
    return 0;
}

void logs_check(struct attempt *attempt)
{
    size_t log;
    for (int cause; (cause = log_writer_take_failure(attempt->logs, &log));) {
        struct task *task = &attempt->tasks[log];
        if (!task->has_lost_output)
            console_say(attempt->console, GAP_WARNING, task->log_path, error_cause(cause).text);
        task->has_lost_output = true;
    }
}

static void on_log_deadline(void *context)
{
    struct attempt *attempt = context;
    size_t backlog = log_writer_backlog(attempt->logs);
    if (backlog > 0 && backlog == attempt->log_backlog) {
        attempt->has_left_logs = true;
        console_say(attempt->console,
                    "warning: the logs are incomplete, since a write in %s blocks",
                    attempt->supervision->log_folder);
        attempt_end_if_idle(attempt);
    }
    attempt->log_backlog = backlog;
}

/* The report reads them. Only a job that has been told to stop goes on without. */
bool logs_await(struct attempt *attempt)
{
    size_t backlog = attempt->has_left_logs ? 0 : log_writer_backlog(attempt->logs);
    if (backlog == 0) {
        watch_stop(&attempt->log_deadline);
        logs_check(attempt);
    } else if (attempt->signalled_at_ms && !attempt->log_deadline) {
        attempt->log_backlog = backlog;
        attempt->log_deadline = watch_timer(LOG_PATIENCE_MS, on_log_deadline, attempt);
    }
    return backlog > 0;
}
