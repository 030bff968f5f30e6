#include "base/file.h"
#include "base/text.h"
#include "cli/check_results.h"
#include "cli/interpreter.h"
#include "cli/request.h"

#include <libgen.h>
#include <stdlib.h>

static const char *choose_framework(const struct run *run, const struct survey *survey,
                                    struct error *err)
{
    const char *torch = run->target.device == DEVICE_TPU ? "torch_xla" : "torch";
    if (run->call->options.framework)
        return run->call->options.framework;
    if (strings_contain(survey->packages, torch))
        return "torch";
    if (strings_contain(survey->packages, "jax"))
        return "jax";
    error_usage(err, "%s has neither %s nor jax", survey->python, torch);
    error_hint(err, "install one with pip, or name another interpreter with --python");
    return NULL;
}

static int plan_checks(struct run *run, struct plan *plan, struct check_results *results,
                       struct error *err)
{
    struct arena *arena = run->call->arena;
    run->survey.pythons = interpreter_for_job(run->call, run->target.remote_count > 0);
    if (!run->call->options.framework)
        strings_extend(arena, &run->survey.packages, STRINGS("torch", "torch_xla", "jax"));
    const struct survey *survey = run_survey(run, err);
    if (survey && run->target.device == DEVICE_ANY) {
        error_usage(err, "there is no TPU to test");
        return error_hint(err, "add --virtual v4-8 to test a virtual one, or --cpu");
    }
    const char *framework = survey ? choose_framework(run, survey, err) : NULL;
    struct request request;
    if (!framework || request_from_options(run, survey, &request, err) < 0)
        return -1;

    bool is_jax = text_equal(framework, "jax");
    bool is_tpu = run->target.device == DEVICE_TPU;
    int devices = is_tpu                  ? target_devices(&run->target)
                  : request.num_processes ? request.num_processes
                                          : (int)run->target.hosts.count;
    request.kind = PROGRAM_MODULE;
    request.traits = (struct traits){.imports_jax = is_jax, .imports_torch = !is_jax};
    request.mixed_precision = NULL; /* the checks choose their own types */
    request.downcast_bf16 = false;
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
    .summary = "Check a slice with your own framework, from arithmetic to training.",
    .run = test,
};
