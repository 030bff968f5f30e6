#include "base/file.h"
#include "base/text.h"
#include "cli/check_results.h"
#include "cli/command.h"
#include "cli/test_report.h"
#include "job/interpreter.h"
#include "job/probe.h"
#include "job/request.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>

#define NATIVE "native"

static const char *choose_framework(const struct run *run, const struct survey *survey,
                                    struct error *err)
{
    const struct options *options = &run->call->options;
    bool is_tpu = run->target.device == DEVICE_TPU;
    const char *torch = is_tpu ? "torch_xla" : "torch";
    if (options->native && !is_tpu) {
        error_usage(err, "--native checks only a TPU");
        error_hint(err, "leave it out, or use --virtual v4-8");
        return NULL;
    }
    if (options->native || options->framework)
        return options->native ? NATIVE : options->framework;
    if (strings_contain(survey->packages, torch))
        return "torch";
    if (strings_contain(survey->packages, "jax"))
        return "jax";
    if (is_tpu) {
        say("%s has neither torch_xla nor jax, so these are the checks of --native",
            survey->python);
        return NATIVE;
    }
    error_usage(err, "%s has neither %s nor jax", survey->python, torch);
    error_hint(err, "install one with pip, or name another interpreter with --python");
    return NULL;
}

static const struct survey *survey_hosts(struct run *run, struct error *err)
{
    const struct options *options = &run->call->options;
    run->survey.pythons = interpreter_for_job(run->call, run->target.remote_count > 0);
    if (options->native)
        run->survey.kind = PROGRAM_EXECUTABLE;
    else if (!options->framework)
        strings_extend(run->call->arena, &run->survey.packages,
                       STRINGS("torch", "torch_xla", "jax"));
    const struct survey *survey = run_survey(run, err);
    if (!survey && strstr(err->message, "found no Python"))
        error_hint(err, "name one with --python, or check a TPU without one with --native");
    return survey;
}

static int find_frameworks(struct invocation *call, struct strings *frameworks)
{
    SCOPED_RUN run = {0};
    struct error ignored = {0};
    if (run_configure(&run, call, &ignored) < 0 || run_open(&run, &ignored) < 0)
        return -1;
    const struct survey *survey = survey_hosts(&run, &ignored);
    if (!survey || run.target.device != DEVICE_TPU)
        return -1;
    if (strings_contain(survey->packages, "torch_xla"))
        strings_push(call->arena, frameworks, "torch");
    if (strings_contain(survey->packages, "jax"))
        strings_push(call->arena, frameworks, "jax");
    return 0;
}

static int plan_native(struct run *run, struct request *request, struct plan *plan,
                       struct check_results *results, struct error *err)
{
    struct arena *arena = run->call->arena;
    request->kind = PROGRAM_EXECUTABLE;
    request->command = probe_command(run, target_devices(&run->target));
    request->model = MODEL_HOST;
    *results = (struct check_results){
        .arena = arena,
        .is_native = true,
        .suite = arena_printf(arena, "libslicerun on %s", target_summary(arena, &run->target)),
        .ranks = 1};
    if (request_plan(run, request, plan, err) < 0)
        return -1;
    plan->summary = arena_printf(arena, "%zu process%s, with no framework", plan->count,
                                 plan->count == 1 ? "" : "es");
    return 0;
}

static int plan_checks(struct run *run, struct plan *plan, struct check_results *results,
                       struct error *err)
{
    struct arena *arena = run->call->arena;
    const struct survey *survey = survey_hosts(run, err);
    if (survey && run->target.device == DEVICE_ANY) {
        error_usage(err, "there is no TPU to test");
        return error_hint(err, "add --virtual v4-8 to test a virtual one, or --cpu");
    }
    const char *framework = survey ? choose_framework(run, survey, err) : NULL;
    struct request request;
    if (!framework || request_from_options(run, survey, &request, err) < 0)
        return -1;
    if (text_equal(framework, NATIVE))
        return plan_native(run, &request, plan, results, err);

    bool is_jax = text_equal(framework, "jax");
    bool is_tpu = run->target.device == DEVICE_TPU;
    int devices = is_tpu                  ? target_devices(&run->target)
                  : request.num_processes ? request.num_processes
                                          : (int)run->target.hosts.count;
    request.kind = PROGRAM_MODULE;
    request.traits = (struct traits){.imports_jax = is_jax, .imports_torch = !is_jax};
    request.mixed_precision = NULL; /* the checks choose their own types */
    request.downcast_bf16 = request.stores_bf16 = false;
    strings_extend(arena, &request.command,
                   STRINGS(arena_printf(arena, "_slicerun._checks.with_%s", framework),
                           is_tpu ? "tpu" : "cpu", arena_printf(arena, "%d", devices)));
    if (request_plan(run, &request, plan, err) < 0)
        return -1;

    /* For each process. One that runs JAX answers for all of its devices. */
    int ranks = is_jax ? 1 : devices / (int)plan->count;
    *results = (struct check_results){.arena = arena,
                                      .suite = arena_printf(arena, "%s on %s",
                                                            is_jax   ? "JAX"
                                                            : is_tpu ? "torch_xla"
                                                                     : "PyTorch",
                                                            target_summary(arena, &run->target)),
                                      .ranks = ranks};
    return 0;
}

static int write_junit(const struct invocation *call, const struct buf *xml, struct error *err)
{
    const char *path = call->options.junit;
    if (folder_create(dirname(arena_strdup(call->arena, path)), err) < 0)
        return -1;
    return file_write(path, xml->data, xml->size, err);
}

static int report(const struct invocation *call, struct check_results *results, int status,
                  struct error *err)
{
    if (!check_results_conclude(results, status) && status == 0)
        status = EXIT_FAILURE;
    SCOPED_BUF xml = {0};
    SCOPED_BUF text = {0};
    check_results_append_junit(results, &xml);
    check_results_append_text(results, &text);
    if ((status != EXIT_USAGE && print(&text, err) < 0) ||
        (call->options.junit && write_junit(call, &xml, err) < 0))
        return -1;
    return status;
}

static int test(struct invocation *call, struct error *err)
{
    if (call->options.operands.count > 0) {
        error_usage(err, "test takes no operand, and was given '%s'",
                    call->options.operands.items[0]);
        return error_hint(err, "for a virtual slice: slicerun test --virtual TYPE");
    }
    if (call->options.native && call->options.framework)
        return error_usage(err, "--native and --framework exclude each other");
    if (call->options.report)
        return test_report(call, find_frameworks, err);
    SCOPED_RUN run = {0};
    if (run_configure(&run, call, err) < 0 || run_open(&run, err) < 0)
        return -1;
    struct plan plan = {0};
    struct check_results results = {0};
    if (plan_checks(&run, &plan, &results, err) < 0)
        return -1;
    struct job_options options = {.on_status = check_results_add, .context = &results};
    int status = run_start(&run, &plan, options, err);
    results.ranks *= (int)plan.count; /* other launchers may have the rest */
    return status < 0 || call->options.dry_run || plan.count == 0
               ? status
               : report(call, &results, status, err);
}

const struct command TEST_COMMAND = {
    .name = "test",
    .bit = FOR_TEST,
    .operands = "",
    .summary = "Check a slice from arithmetic to training, with your framework or none.",
    .run = test,
};
