#include "cli/interpreter.h"
#include "cli/request.h"

static int launch(struct invocation *call, struct error *err)
{
    const struct options *options = &call->options;
    if (options->operands.count == 0) {
        error_usage(err, "no script was given");
        return error_hint(err, "slicerun launch [FLAGS] SCRIPT [ARGUMENTS]");
    }
    if (options->module && options->no_python)
        return error_usage(err, "--module and --no_python exclude each other");
    SCOPED_RUN run = {0};
    if (run_configure(&run, call, err) < 0 || run_open(&run, err) < 0)
        return -1;
    run.survey.program = options->operands.items[0];
    run.survey.kind = options->no_python ? PROGRAM_EXECUTABLE
                      : options->module  ? PROGRAM_MODULE
                                         : PROGRAM_SCRIPT;
    if (!options->no_python)
        run.survey.pythons = interpreter_for_job(call, run.target.remote_count > 0);
    const struct survey *survey = run_survey(&run, err);
    struct request request;
    if (!survey || request_from_options(&run, survey, &request, err) < 0)
        return -1;
    request.kind = run.survey.kind;
    request.command = options->operands;
    request.traits = survey->script.traits;

    struct plan plan;
    if (request_plan(&run, &request, &plan, err) < 0)
        return -1;
    return run_start(&run, &plan, (struct job_options){0}, err);
}

const struct command LAUNCH_COMMAND = {
    .name = "launch",
    .bit = FOR_LAUNCH,
    .stops_at_operand = true,
    .operands = "SCRIPT [ARGUMENTS]",
    .summary = "Run a training script on every device of a slice.",
    .run = launch,
};
