#include "estimate/forecast.h"

#include "base/escape.h"
#include "base/message.h"
#include "base/text.h"
#include "estimate/arguments.h"
#include "estimate/fit_words.h"
#include "estimate/model/source.h"

#include <unistd.h>

enum { TRAINER_BATCH = 8 };

struct forecast {
    struct arena *arena;
    struct script_arguments arguments;
    struct model model;
    const char *name; /* safe to print */
    const struct generation *generation;
    double virtual_hbm;
    struct hardware whole; /* more than the job's, if that has only part of the slice */

    /* They differ where the arguments leave the batch or the length open. A warning rests on the
     * least that the job could need, and a choice on what it is likely to need. */
    struct scenario least;
    struct scenario likely;
    bool may_narrow; /* its mixed precision may give way to storing everything in bf16 */
};

static bool find_model(const struct target *target, struct forecast *f)
{
    struct model_request request = {.name = f->arguments.model, .avoids_network = true};
    env_apply(f->arena, &request.env, target->env);
    env_apply(f->arena, &request.env, target->spec->variables);
    const char *workdir = target->spec->workdir;
    if (workdir && *request.name != '/') {
        const char *there = arena_printf(f->arena, "%s/%s", workdir, request.name);
        if (access(there, F_OK) == 0)
            request.name = there;
        else if (access(request.name, F_OK) == 0)
            return false; /* this folder is not the job's */
    }
    struct error ignored;
    /* To a script, "7B" is a folder that this machine lacks. */
    return model_resolve(f->arena, &request, &f->model, &ignored) == 0 && !f->model.is_only_a_size;
}

static struct hardware find_hardware(const struct target *target)
{
    struct hardware hardware = hardware_of_shape(&target->slices->shape);
    hardware.devices = target_devices(target);
    if (target->spec->virtual_hbm)
        hardware.hbm = (double)target->spec->virtual_hbm;
    return hardware;
}

/* Fills in `arguments` and `name` even when it returns false. */
static bool make_forecast(const struct target *target, const struct request *request,
                          struct forecast *f)
{
    struct arena *arena = target->arena;
    *f = (struct forecast){.arena = arena,
                           .arguments = script_arguments_read(arena, request->command),
                           .generation = target->slices->shape.generation,
                           .virtual_hbm = (double)target->spec->virtual_hbm};
    if (text_is_empty(f->arguments.model) || !f->generation)
        return false;
    f->name = escape_controls(arena, f->arguments.model);
    if (!find_model(target, f))
        return false;
    struct workload given = f->arguments.work;
    given.is_frozen |= f->model.adapter_parameters > 0;
    given.precision = precision_of_job(target, request, &f->arguments);
    bool is_torch_tpu = traits_framework(&request->traits) == &TORCH_TPU;
    f->may_narrow =
        given.precision == PRECISION_MIXED && !is_torch_tpu && !precision_is_pinned(target);
    given.accumulates &= !request->shard.is_wanted; /* it costs nothing then, even if replicated */
    f->least = (struct scenario){.model = &f->model,
                                 .work = given,
                                 .hardware = find_hardware(target),
                                 .is_torch_tpu = is_torch_tpu};
    const struct slice *slice = target->slices;
    f->whole = slice_is_part(slice) ? hardware_of_shape(&slice->part.whole) : f->least.hardware;
    f->whole.hbm = f->least.hardware.hbm;
    f->likely = f->least;
    if (!given.batch) {
        f->least.work.batch = 1;
        f->likely.work.batch = TRAINER_BATCH;
    }
    if (!given.length) {
        f->least.work.length = 1;
        f->likely.work.length = fit_usual_length(&f->model);
    }
    return true;
}

static const char *describe_work(const struct forecast *f, const struct workload *work)
{
    return arena_printf(f->arena, "batch %d%s, length %d%s, %s, %s", work->batch,
                        f->arguments.work.batch ? "" : " (assumed)", work->length,
                        f->arguments.work.length ? "" : " (assumed)",
                        precision_name(work->precision),
                        work->is_frozen ? "frozen weights" : work->optimizer->name);
}

static const char *flags_of(const struct forecast *f, struct memory_plan plan)
{
    return strings_join(f->arena, fit_plan_flags(f->arena, plan), " ");
}

static struct scenario in_bf16(struct scenario scenario)
{
    scenario.work.precision = PRECISION_BF16;
    return scenario;
}

static struct scenario without_training(struct scenario scenario)
{
    scenario.work.is_frozen = scenario.work.has_no_backward = true;
    return scenario;
}

static bool fits(struct scenario scenario, struct memory_plan plan)
{
    struct footprint need = fit_measure(&scenario, plan);
    return footprint_fits(&need);
}

static bool state_fits(struct scenario scenario, struct memory_plan plan)
{
    struct footprint need = fit_measure(&scenario, plan);
    return footprint_state(&need) <= scenario.hardware.hbm;
}

/* The state is exact, and the rest may be too high, so a job whose state fits has a chance. */
static bool fits_only_in_bf16(struct scenario scenario, struct memory_plan plan)
{
    if (!state_fits(scenario, plan))
        return state_fits(in_bf16(scenario), plan);
    return !fits(scenario, plan) && fits(in_bf16(scenario), plan);
}

/* Gives up the fp32 weights, with which `scenario` would take `need`. */
static void narrow(struct forecast *f, const struct scenario *scenario,
                   const struct footprint *need, struct request *request)
{
    say("warning: %s can fit only with everything stored in bf16, so XLA_USE_BF16=1 is set, and "
        "small "
        "updates will be lost to rounding: with fp32 weights, %s needs %s for %s",
        f->name, fit_plan_name(f->arena, need->plan),
        fit_usage(f->arena, need, scenario->hardware.hbm), describe_work(f, &scenario->work));
    struct footprint best = fit_choose(&f->likely, false);
    if (footprint_fits(&best))
        say("hint: launch with %s to keep fp32 weights", flags_of(f, best.plan));
    else
        say("hint: --env XLA_USE_BF16=0 keeps fp32 weights all the same");
    request->stores_bf16 = true;
    f->least = in_bf16(f->least);
    f->likely = in_bf16(f->likely);
}

/* Goes by the most demanding reading of the arguments for which bf16 makes the difference. */
static void narrow_if_needed(struct forecast *f, struct memory_plan plan, struct request *request)
{
    struct scenario readings[] = {f->likely, f->least, without_training(f->least)};
    for (size_t i = 0; i < COUNT_OF(readings) - f->arguments.shows_training; i++) {
        if (fits_only_in_bf16(readings[i], plan)) {
            struct footprint need = fit_measure(&readings[i], plan);
            narrow(f, &readings[i], &need, request);
            return;
        }
    }
}

static void say_ways_out(const struct forecast *f)
{
    struct strings remedies = fit_remedies(f->arena, &f->likely);
    for (size_t i = 0; i < remedies.count; i++)
        say("hint: it would fit with %s", remedies.items[i]);
    struct shape shape;
    if (fit_smallest_slice(&f->likely, f->generation, f->virtual_hbm, &shape)) {
        struct type_name type = shape_type(&shape);
        say("hint: the smallest %s slice that would do is a %s", f->generation->name, type.text);
    }
}

/* On the job's devices, or else on the whole slice. Returns whether there is such a plan. */
static bool say_plan(const struct forecast *f, struct scenario scenario)
{
    struct footprint best = fit_choose(&scenario, false);
    const char *where = "";
    if (!footprint_fits(&best) && f->whole.devices > scenario.hardware.devices) {
        scenario.hardware = f->whole;
        best = fit_choose(&scenario, false);
        where = arena_printf(f->arena, "on all %d devices, and not %d, ", f->whole.devices,
                             f->likely.hardware.devices);
    }
    if (!footprint_fits(&best))
        return false;
    say("hint: launch %swith %s, which needs %s for %s", where, flags_of(f, best.plan),
        fit_usage(f->arena, &best, scenario.hardware.hbm), describe_work(f, &scenario.work));
    return true;
}

static void say_what_fits(const struct forecast *f)
{
    if (!say_plan(f, f->likely) && !(f->may_narrow && say_plan(f, in_bf16(f->likely)))) {
        say("hint: no plan fits this slice for %s", describe_work(f, &f->likely.work));
        say_ways_out(f);
    }
    SCOPED_BUF name = {0};
    text_shell_quote(&name, f->name);
    say("hint: `slicerun estimate-memory %s%s` compares the plans", buf_text(&name),
        f->likely.is_torch_tpu ? " --backend torch_tpu" : "");
}

/* What the verdict rests on that the arguments do not show, or "". */
static const char *doubt(const struct forecast *f, struct memory_plan plan)
{
    struct scenario other = without_training(f->least);
    if (!f->arguments.shows_training && fits(other, plan))
        return "if the script trains it, ";
    other = f->least;
    other.work.optimizer = optimizer_by_name("sgd");
    if (f->arguments.unknown_optimizer && fits(other, plan))
        return "if its optimizer keeps as much state as AdamW, ";
    other = f->least;
    other.work.precision = PRECISION_BF16_WEIGHTS;
    bool may_be_narrow = !f->arguments.names_precision && f->model.dtype &&
                         text_ends_with(f->model.dtype, "float16");
    if (may_be_narrow && fits(other, plan))
        return "if the script loads it in fp32, ";
    return "";
}

static void warn(const struct forecast *f, struct memory_plan plan)
{
    struct footprint need = fit_measure(&f->least, plan);
    double hbm = f->least.hardware.hbm;
    if (footprint_fits(&need))
        return;
    const char *how = fit_plan_name(f->arena, plan);
    if (footprint_state(&need) > hbm) {
        say("warning: %s%s cannot fit as planned (%s): its %s take %s on each device, which has %s",
            doubt(f, plan), f->name, how,
            f->least.work.is_frozen ? "weights alone" : "weights, gradients and optimizer state",
            fit_size(footprint_state(&need)).text, fit_size(hbm).text);
    } else {
        say("warning: %s%s is unlikely to fit as planned (%s): a step needs about %s",
            doubt(f, plan), f->name, how, fit_usage(f->arena, &need, hbm));
    }
    say_what_fits(f);
}

/* Sharding does not help here, since each of TorchTPU's processes loads the model before that. */
static void warn_of_host_ram(const struct forecast *f, struct memory_plan plan)
{
    const struct hardware *hardware = &f->least.hardware;
    int copies = fit_host_copies(&f->least, plan);
    double need = fit_host_copy(&f->least) * copies;
    if (!f->least.is_torch_tpu || hardware->host_ram <= 0 || need <= hardware->host_ram)
        return;
    say("warning: %s may not fit in a host's RAM: under TorchTPU each of its %d processes loads a "
        "copy, which makes %s, and it has %s",
        f->name, copies, fit_size(need).text, fit_size(hardware->host_ram).text);
    say("hint: load it in the type that it is stored in, so that the processes can share the "
        "file's pages, or use --shard with torch_xla, which loads one copy");
}

static const char *reason(const struct footprint *best)
{
    if (best->verdict == VERDICT_FITS)
        return "the simplest plan with room to spare";
    return footprint_fits(best) ? "the plan that needs least"
                                : "the plan that needs least, though none may fit";
}

void forecast_choose_sharding(const struct target *target, struct request *request)
{
    struct forecast f;
    bool is_quiet = target->spec->quiet;
    if (!make_forecast(target, request, &f)) {
        request->shard.sharding = SHARDING_FSDP;
        if (!is_quiet)
            say("--shard auto takes fsdp, since %s",
                f.name
                    ? arena_printf(f.arena, "the size of %s cannot be read on this machine", f.name)
                    : "the script's arguments name no model (--model_name_or_path)");
        return;
    }
    bool must_checkpoint = request->shard.checkpoints || f.arguments.checkpoints;
    struct footprint best = fit_choose(&f.likely, must_checkpoint);
    if (f.may_narrow && fits_only_in_bf16(f.likely, best.plan)) {
        narrow(&f, &f.likely, &best, request);
        best = fit_choose(&f.likely, must_checkpoint);
    }
    request->shard.sharding = best.plan.sharding;
    request->shard.checkpoints = best.plan.checkpoints;
    if (!is_quiet)
        say("--shard auto takes %s, %s: %s needs %s for %s", fit_plan_name(f.arena, best.plan),
            reason(&best), f.name, fit_usage(f.arena, &best, f.likely.hardware.hbm),
            describe_work(&f, &f.likely.work));
}

void forecast_warn(const struct target *target, struct request *request)
{
    const struct framework *framework = traits_framework(&request->traits);
    /* These lay their models out in ways that the arguments do not show. */
    bool is_torch_tpu = framework == &TORCH_TPU;
    bool is_foreign = !(is_torch_tpu || framework_may_be(framework, &TORCH_XLA)) ||
                      (request->traits.uses_spmd && !request->shard.is_wanted);
    struct forecast f;
    if (request->device != DEVICE_TPU || is_foreign || !make_forecast(target, request, &f) ||
        f.arguments.manages_memory)
        return;
    /* XLA undoes Transformers' own checkpointing, unless a repair or --shard stands in. */
    bool can_checkpoint =
        request->shard.is_wanted || is_torch_tpu ||
        !strings_contain(request->spec->skipped_repairs, "gradient-checkpointing");
    bool checkpoints = request->shard.checkpoints || (can_checkpoint && f.arguments.checkpoints);
    struct memory_plan plan = {.sharding = request->shard.sharding, .checkpoints = checkpoints};
    if (f.may_narrow)
        narrow_if_needed(&f, plan, request);
    warn(&f, plan);
    warn_of_host_ram(&f, plan);
    struct footprint need = fit_measure(&f.likely, plan);
    if (f.likely.work.precision == PRECISION_MIXED && f.may_narrow && footprint_is_tight(&need) &&
        !target->spec->quiet)
        say("fp32 weights leave %s little room; if HBM runs out, --env XLA_USE_BF16=1 stores "
            "everything in bf16",
            f.name);
}
