#include "cli/command.h"
#include "cli/describe/describe.h"
#include "job/job.h"

static int launch(const struct invocation *call, struct error *err)
{
    if (call->options.operands.count == 0) {
        error_usage(err, "no script was given");
        return error_hint(err, "slicerun launch [FLAGS] SCRIPT [ARGUMENTS]");
    }
    struct description description;
    SCOPED_TARGET target = {0};
    if (describe_job(call, &description, err) < 0)
        return -1;
    describe_target(&description, &target);
    return job_launch(&target, NULL, err);
}

const struct command LAUNCH_COMMAND = {
    .name = "launch",
    .bit = FOR_LAUNCH,
    .stops_at_operand = true,
    .operands = "SCRIPT [ARGUMENTS]",
    .summary = "Run a training script on every device of a slice.",
    .run = launch,
};
