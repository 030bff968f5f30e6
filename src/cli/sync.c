#include "sync/sync.h"
#include "cli/command.h"
#include "cli/describe/describe.h"

static int sync_command(const struct invocation *call, struct error *err)
{
    if (call->options.operands.count > 0) {
        error_usage(err, "sync sends the current folder, and takes no '%s'",
                    call->options.operands.items[0]);
        return error_hint(err, "--workdir names the folder on the hosts");
    }
    struct description description;
    SCOPED_TARGET target = {0};
    if (describe_job(call, &description, err) < 0)
        return -1;
    /* A virtual pod has this folder already, so it need not start. */
    description.spec->dry_run = description.spec->virtual_type;
    describe_target(&description, &target);
    if (target_prepare(&target, err) < 0)
        return -1;
    return sync_project(&target, call->options.lists_changes, err);
}

const struct command SYNC_COMMAND = {
    .name = "sync",
    .bit = FOR_SYNC,
    .operands = "",
    .summary = "Send what has changed in this folder to every host.",
    .run = sync_command,
};
