#include "cli/command.h"
#include "job/interpreter.h"
#include "job/obstacles.h"
#include "job/processes.h"
#include "job/replan.h"
#include "job/request.h"
#include "job/run_health.h"
#include "job/shard.h"
#include "job/torchrun.h"
#include "job/trace_file.h"

static void mention_moot_flags(const struct options *options)
{
    const struct option *option;
    for (size_t i = 0; (option = option_at(i)); i++) {
        if (option->type == OPTION_MOOT && env_get(options->foreign, option->name))
            say("--%s changes nothing: %s", option->name, option->help);
    }
}

/* Hosts are alike, so the first speaks for the rest. */
static void mention_missing_cache(const struct cluster *cluster)
{
    for (size_t i = 0; i < cluster->count; i++) {
        const struct host *host = &cluster->hosts[i];
        if (host->survey && host->survey->cache_problem) {
            say("warning: %s has no compilation cache: %s; set XDG_CACHE_HOME there to another "
                "folder, or add --no-compile-cache",
                host_describe(host), host->survey->cache_problem);
            return;
        }
    }
}

static int read_job_options(const struct invocation *call, struct job_options *job,
                            struct error *err)
{
    const char *trace_file = call->options.trace_file;
    job->traces = call->options.trace || trace_file;
    job->trace_file = trace_file ? trace_file_check(call->arena, trace_file, err) : NULL;
    if (trace_file && !job->trace_file)
        return -1;
    const char *shown = call->options.torchrun.shown_ranks;
    if (shown && !numbers_parse(call->arena, shown, MAX_CPU_PROCESSES, &job->shown_ranks))
        return error_usage(err, "--local-ranks-filter takes numbers such as 0,1, not '%s'", shown);
    return 0;
}

static void prepare_survey(struct run *run)
{
    const struct invocation *call = run->call;
    const struct options *options = &call->options;
    run->survey.program = options->operands.items[0];
    run->survey.kind = options->no_python ? PROGRAM_EXECUTABLE
                       : options->module  ? PROGRAM_MODULE
                                          : PROGRAM_SCRIPT;
    bool may_be_on_tpu =
        run->target.device == DEVICE_TPU ||
        (run->target.device == DEVICE_ANY && run->target.place.kind == PLACE_LISTED);
    if (!options->no_python || may_be_on_tpu)
        run->survey.pythons = interpreter_for_job(call, run->target.remote_count > 0);
    if (may_be_on_tpu && !options->no_python && !options->no_compile_cache)
        run->survey.cache_bytes = options->compile_cache_size;
    run->survey.expects_gpus =
        run->target.needs_gpus ||
        (run->target.device == DEVICE_ANY &&
         (env_get(call->env, "PJRT_DEVICE") || env_get(run->user_env, "PJRT_DEVICE")));
    run->survey.reads_packages = may_be_on_tpu;
    const char *function = options->main_training_function ? options->main_training_function
                                                           : run->config.main_training_function;
    run->survey.function = function ? function : "main";
    struct strings names = STRINGS("PYTHONPATH", "KERAS_BACKEND", "KERAS_HOME");
    for (size_t i = 0; i < names.count; i++) {
        const char *value = env_get(run->user_env, names.items[i]);
        if (value)
            env_set(call->arena, &run->survey.variables, names.items[i], value);
    }
}

static int launch(struct invocation *call, struct error *err)
{
    const struct options *options = &call->options;
    if (options->operands.count == 0) {
        error_usage(err, "no script was given");
        return error_hint(err, "slicerun launch [FLAGS] SCRIPT [ARGUMENTS]");
    }
    if (torchrun_translate(call, err) < 0)
        return -1;
    mention_moot_flags(options);
    if (options->module && options->no_python)
        return error_usage(err, "--module and --no_python exclude each other");
    SCOPED_RUN run = {0};
    struct job_options job = {0};
    if (read_job_options(call, &job, err) < 0 || run_configure(&run, call, err) < 0 ||
        run_open(&run, err) < 0)
        return -1;
    prepare_survey(&run);
    const struct survey *survey = run_survey(&run, err);
    if (!survey)
        return -1;
    mention_missing_cache(&run.cluster);
    processes_take_gpus(&run, survey);
    struct request request;
    if (request_from_options(&run, survey, &request, err) < 0)
        return -1;
    request.kind = run.survey.kind;
    request.command = options->operands;
    request.traits = survey->script.traits;
    request.is_checked = true;

    struct plan plan;
    if (shard_choose(&run, &request, err) < 0 || request_plan(&run, &request, &plan, err) < 0 ||
        obstacles_check(&run, &request, &plan, err) < 0 ||
        run_check_health(&run, &request, &plan, err) < 0)
        return -1;
    job.replanner = replanner_create(&run, &request);
    return run_start(&run, &plan, job, err);
}

const struct command LAUNCH_COMMAND = {
    .name = "launch",
    .bit = FOR_LAUNCH,
    .stops_at_operand = true,
    .operands = "SCRIPT [ARGUMENTS]",
    .summary = "Run a training script on every device of a slice.",
    .run = launch,
};
