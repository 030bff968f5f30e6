#include "base/file.h"
#include "cli/command.h"
#include "cli/describe/describe.h"
#include "job/job.h"

#include <fcntl.h>
#include <unistd.h>

/* Sends the script's output to standard error, to leave standard output to the JSON. */
static int rehearse_aside(struct target *target, struct buf *report, struct error *err)
{
    SCOPED_FD output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    if (output < 0 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
        return error_errno(err, "cannot set standard output aside");
    int status = job_rehearse(target, report, err);
    dup2(output, STDOUT_FILENO);
    return status;
}

static int rehearse(const struct invocation *call, struct error *err)
{
    const struct options *options = &call->options;
    if (options->operands.count == 0 || !options->job.accelerator_type) {
        error_usage(err, options->operands.count ? "no slice was named" : "no script was given");
        return error_hint(err, "slicerun rehearse --accelerator-type TYPE SCRIPT [ARGUMENTS]");
    }
    struct description description;
    SCOPED_TARGET target = {0};
    if (describe_job(call, &description, err) < 0)
        return -1;
    description.spec->compile_cache_size = 0;
    describe_target(&description, &target);

    SCOPED_BUF report = {0};
    int status = (options->job.json ? rehearse_aside : job_rehearse)(&target, &report, err);
    return status < 0 || print(&report, err) < 0 ? -1 : status;
}

const struct command REHEARSE_COMMAND = {
    .name = "rehearse",
    .bit = FOR_REHEARSE,
    .stops_at_operand = true,
    .operands = "SCRIPT [ARGUMENTS]",
    .summary = "Say whether a script would fit a slice, and how fast it would run, with no TPU.",
    .run = rehearse,
};
