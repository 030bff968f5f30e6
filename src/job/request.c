#include "job/request.h"

#include "base/escape.h"
#include "base/text.h"
#include "framework/xla_flags.h"
#include "io/net.h"
#include "job/job_variable.h"
#include "job/precision.h"
#include "job/processes.h"
#include "job/settings.h"
#include "job/skipped_repairs.h"
#include "job/xla_runtime.h"
#include "plan/tpu_env.h"
#include "virtual/pod/executor.h"

#include <time.h>

enum { PART_COORDINATOR_PORT = 8490 };

static const char *first_given(const char *flag, const char *from_config, const char *fallback)
{
    return flag ? flag : from_config ? from_config : fallback;
}

/* Jobs that share this machine must not share ports. Across machines they must be agreed on. */
static int choose_ports(const struct run *run, struct request *request, struct error *err)
{
    const struct options *options = &run->call->options;
    bool is_alone = !options->dry_run && run->target.remote_count == 0 &&
                    (options->virtual_type || run->target.hosts.count == 1);
    int port = options->main_process_port != OPTION_UNSET ? options->main_process_port
                                                          : run->config.main_process_port;
    const struct slice *slice = run->target.place.slices;
    int offset = tpu_env_port_offset(slice);
    /* The usual one is also that of chip 6, which may be another job's. */
    int coordinator_port =
        slice->part.chips ? PART_COORDINATOR_PORT + offset : DEFAULT_COORDINATOR_PORT;
    request->master_port = port > 0   ? port
                           : is_alone ? net_free_port(err)
                                      : DEFAULT_MASTER_PORT + offset;
    do {
        request->coordinator_port = is_alone ? net_free_port(err) : coordinator_port;
    } while (is_alone && request->coordinator_port > 0 &&
             request->coordinator_port == request->master_port);
    return request->master_port < 0 || request->coordinator_port < 0 ? -1 : 0;
}

/* A framework's settings must be the same on every host. Nothing else leaves this machine unasked.
 */
static struct env forwarded_variables(const struct run *run)
{
    struct strings prefixes = STRINGS("XLA_", "PT_XLA_", "JAX_", "LIBTPU_", "ACCELERATE_");
    struct env env = run->call->env;
    struct env forwarded = {0};
    for (size_t i = 0; i < env.count && run->target.remote_count > 0; i++) {
        for (size_t p = 0; p < prefixes.count; p++) {
            if (text_after(env.vars[i].name, prefixes.items[p]))
                env_set(run->call->arena, &forwarded, env.vars[i].name, env.vars[i].value);
        }
    }
    return forwarded;
}

/* JAX aborts on them. With torch_xla, they may only have no effect. */
static int check_xla_flags(const struct run *run, const struct traits *traits, struct error *err)
{
    const struct options *options = &run->call->options;
    struct arena *arena = run->call->arena;
    const char *names = xla_flags_of_libtpu(arena, job_variable(run, "XLA_FLAGS"));
    bool is_on_tpu = run->target.device == DEVICE_TPU;
    bool is_jax = traits_framework(traits) == FRAMEWORK_JAX;
    if (!names || (!is_on_tpu && !is_jax))
        return 0;
    names = escape_controls(arena, names);
    if (is_jax && is_on_tpu && !options->no_checks && !options->dry_run) {
        error_usage(err, "XLA_FLAGS has %s, which only libtpu knows, so JAX would abort", names);
        return error_hint(err, XLA_FLAGS_ADVICE ", or add --no-checks to launch all the same");
    }
    say("warning: XLA_FLAGS has %s, which only libtpu knows, so the job may abort", names);
    say("hint: " XLA_FLAGS_ADVICE);
    return 0;
}

int request_from_options(const struct run *run, const struct survey *survey,
                         struct request *request, struct error *err)
{
    const struct options *options = &run->call->options;
    const struct config *config = &run->config;
    const char *model = options->process_model;
    *request = (struct request){
        .device = run->target.device,
        .model = text_equal(model, "auto")   ? MODEL_AUTO
                 : text_equal(model, "host") ? MODEL_HOST
                                             : MODEL_CHIP,
        .python = survey->python,
        .boot = survey->boot,
        .main_function =
            first_given(options->main_training_function, config->main_training_function, "main"),
        .forbids_fork = options->no_fork,
        .mixed_precision = first_given(options->mixed_precision, config->mixed_precision, NULL),
        .downcast_bf16 = options->downcast_bf16 || config->downcast_bf16,
        .debug = options->debug || config->debug,
        .run_id = first_given(options->torchrun.run_id, NULL, "none"),
        .role = options->torchrun.role,
        .master_address = options->main_process_ip,
        .coordinator_address = run->target.share.first_in_scheduler,
        .start_time = options->dry_run ? 0 : time(NULL),
        .max_restarts = options->max_restarts,
        .forwarded = forwarded_variables(run),
        .inherited = run->target.inherited,
        .extra = run->user_env};
    if (options->downcast_bf16 && !text_equal(request->mixed_precision, "bf16"))
        return error_usage(err, "--downcast_bf16 needs --mixed_precision bf16");
    request->downcast_bf16 &= text_equal(request->mixed_precision, "bf16");
    if (skipped_repairs_read(run, request, err) < 0 ||
        check_xla_flags(run, &survey->script.traits, err) < 0 ||
        processes_count(run, survey, request, err) < 0 ||
        settings_add(run, survey, request, err) < 0 ||
        xla_runtime_choose(run, survey, request, err) < 0)
        return -1;
    precision_follow_repairs(request);
    return choose_ports(run, request, err);
}

int request_plan(const struct run *run, const struct request *request, struct plan *plan,
                 struct error *err)
{
    const struct pod *pod = &run->target.pod;
    if (plan_job(run->call->arena, run->target.place.slices, run->target.place.slice_count, request,
                 plan, err) < 0)
        return -1;
    /* Otherwise every rank would report it, after its imports. */
    if (pod->pid > 0 && traits_framework(&request->traits) != FRAMEWORK_UNKNOWN &&
        !executor_find_python(&run->call->install, pod->options.pythons, err))
        return -1;
    return 0;
}
