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
    struct survey_request wanted = {.kind = options->no_python ? PROGRAM_EXECUTABLE
                                            : options->module  ? PROGRAM_MODULE
                                                               : PROGRAM_SCRIPT,
                                    .program = options->operands.items[0]};
    if (!options->no_python)
        wanted.pythons = interpreter_for_job(call);

    SCOPED_RUN run = {0};
    const struct survey *survey =
        run_open(&run, call, err) < 0 ? NULL : run_survey(&run, wanted, err);
    struct request request;
    if (!survey || request_from_options(&run, survey, &request, err) < 0)
        return -1;
    request.kind = wanted.kind;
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
