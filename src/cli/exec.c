#include "cli/run.h"

/* Each text is a shell argument of its own, so that none can swallow the next with a comment. */
static struct strings shell_argv(struct arena *arena, struct strings texts)
{
    struct strings argv = {0};
    const char *script = "for command; do set --; eval \"$command\" || exit; done";
    strings_extend(arena, &argv, STRINGS("bash", "-c", script, "bash"));
    strings_extend(arena, &argv, texts);
    return argv;
}

static int exec(struct invocation *call, struct error *err)
{
    const struct options *options = &call->options;
    if ((options->operands.count > 0) == (options->commands.count > 0)) {
        error_usage(err, "%s",
                    options->commands.count ? "both --command and a command were given"
                                            : "no command was given");
        return error_hint(err, "slicerun exec [FLAGS] -- COMMAND [ARGUMENTS]");
    }
    SCOPED_RUN run = {0};
    if (run_open(&run, call, err) < 0 || !run_survey(&run, (struct survey_request){0}, err))
        return -1;
    struct strings argv =
        options->operands.count ? options->operands : shell_argv(call->arena, options->commands);
    struct plan plan = plan_command(call->arena, run.target.slice.hosts, argv, run.user_env);
    return run_start(&run, &plan, (struct job_options){.keeps_going = true}, err);
}

const struct command EXEC_COMMAND = {
    .name = "exec",
    .bit = FOR_EXEC,
    .stops_at_operand = true,
    .operands = "-- COMMAND [ARGUMENTS]",
    .summary = "Run a command once on each host, with nothing planned for it.",
    .run = exec,
};
