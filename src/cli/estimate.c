#include "estimate/report.h"

#include "cli/command.h"
#include "cli/describe/describe.h"
#include "estimate/activations.h"
#include "estimate/fit_words.h"
#include "estimate/model/source.h"

#include <math.h>
#include <strings.h>

static int add_row(struct arena *arena, const char *dtype, struct estimate *e, struct error *err)
{
    static const struct {
        const char *name;
        double bytes;
    } DTYPES[] = {{"float32", 4}, {"float16", 2}, {"bfloat16", 2}, {"int8", 1}, {"int4", 0.5}};
    enum { ADAM_COPIES = 4 }; /* weights, gradients and two moments */
    const struct model *model = e->scenario.model;
    for (size_t i = 0; i < COUNT_OF(DTYPES); i++) {
        if (strcasecmp(dtype, DTYPES[i].name) != 0)
            continue;
        double total = ceil((double)model->parameters * DTYPES[i].bytes);
        e->rows = arena_grow(arena, e->rows, e->row_count, sizeof *e->rows);
        e->rows[e->row_count++] = (struct dtype_row){
            .dtype = DTYPES[i].name,
            .largest_layer = ceil((double)model->largest_layer * DTYPES[i].bytes),
            .total = total,
            .training = DTYPES[i].bytes >= 2 ? ADAM_COPIES * total : 0};
        return 0;
    }
    error_usage(err, "--dtypes takes float32, float16, bfloat16, int8 and int4, not '%s'", dtype);
    return error_hint(err, "the model's name goes before --dtypes");
}

static int add_rows(const struct invocation *call, struct estimate *e, struct error *err)
{
    struct strings usual = STRINGS("float32", "float16", "int8", "int4");
    struct strings dtypes = call->options.dtypes.count ? call->options.dtypes : usual;
    for (size_t i = 0; i < dtypes.count; i++) {
        if (add_row(call->arena, dtypes.items[i], e, err) < 0)
            return -1;
    }
    return 0;
}

static bool is_for_torch_tpu(const struct options *options)
{
    return text_equal(options->backend, "torch_tpu");
}

static int read_workload(const struct options *options, struct workload *work, struct error *err)
{
    *work = (struct workload){.batch = options->batch_size,
                              .length = options->sequence_length,
                              .accumulates = options->accumulation_steps > 1,
                              .lora_rank = options->lora_rank == UNSET ? 0 : options->lora_rank,
                              .has_attention_kernel = !text_equal(options->attention, "eager"),
                              .optimizer = optimizer_by_name(options->optimizer)};
    if (!work->optimizer) {
        error_usage(err, "the state of the optimizer '%s' is not known", options->optimizer);
        return error_hint(err, "name one that keeps as much: adamw (two values for each weight), "
                               "momentum (one), sgd (none) or adafactor");
    }
    if (options->precision && options->job.mixed_precision)
        return error_usage(err, "--precision and --mixed_precision exclude each other");
    if (precision_is_mixed(options->job.mixed_precision))
        work->precision = PRECISION_MIXED;
    precision_by_name(options->precision, &work->precision);
    if (work->precision == PRECISION_BF16 && is_for_torch_tpu(options)) {
        error_usage(err, "--precision bf16 is torch_xla's XLA_USE_BF16, which TorchTPU lacks");
        return error_hint(err, "for a model that is loaded in bf16, use --precision bf16-weights");
    }
    return 0;
}

static int find_shape(const struct invocation *call, struct shape *shape, struct error *err)
{
    if (call->options.job.accelerator_type)
        return shape_parse(call->options.job.accelerator_type, shape, err);
    SCOPED_TARGET target = {0};
    if (describe_slices(call, &target, err) < 0)
        return -1;
    *shape = target.slices->shape;
    return 0;
}

static void take_slice(const struct invocation *call, const struct shape *shape, struct estimate *e)
{
    struct hardware *hardware = &e->scenario.hardware;
    *hardware = (struct hardware){.devices = 1, .host_devices = 1, .host_processes = 1};
    if (!shape->generation)
        return;
    *hardware = hardware_of_shape(shape);
    struct type_name type = shape_type(shape);
    e->type = arena_strdup(call->arena, type.text);
    e->is_virtual = call->options.job.virtual_type;
    if (e->is_virtual)
        hardware->host_ram = 0;
    if (call->options.job.virtual_hbm)
        hardware->hbm = (double)call->options.job.virtual_hbm;
}

static void add_script_arguments(struct arena *arena, const struct scenario *s,
                                 struct strings *words)
{
    const struct model *model = s->model;
    bool is_file =
        text_ends_with(model->name, ".json") || text_ends_with(model->name, ".safetensors");
    if (!is_file && !model->is_only_a_size)
        strings_extend(arena, words, STRINGS("--model_name_or_path", model->name));
    strings_extend(
        arena, words,
        STRINGS("--per_device_train_batch_size", arena_printf(arena, "%d", s->work.batch)));
    if (strings_contain(STRINGS("adafactor", "adagrad", "rmsprop", "sgd"), s->work.optimizer->name))
        strings_extend(arena, words, STRINGS("--optim", s->work.optimizer->name));
}

static const char *launch_command(const struct invocation *call, const struct estimate *e)
{
    struct arena *arena = call->arena;
    struct strings words = {0};
    strings_extend(arena, &words, STRINGS("slicerun", "launch"));
    if (e->is_virtual)
        strings_extend(arena, &words, STRINGS("--virtual", call->options.job.virtual_type));
    if (call->options.job.virtual_hbm)
        strings_extend(
            arena, &words,
            STRINGS("--virtual-hbm", arena_printf(arena, "%.0f", e->scenario.hardware.hbm)));
    if (!memory_plan_is_ordinary(e->best.plan))
        strings_extend(arena, &words, fit_plan_flags(arena, e->best.plan));
    strings_extend(arena, &words, fit_precision_flags(arena, e->scenario.work.precision));
    strings_push(arena, &words, call->options.script);
    add_script_arguments(arena, &e->scenario, &words);
    if (e->scenario.work.accumulates)
        strings_extend(arena, &words,
                       STRINGS("--gradient_accumulation_steps",
                               arena_printf(arena, "%d", call->options.accumulation_steps)));
    SCOPED_BUF text = {0};
    text_shell_quote_all(&text, words.items, words.count);
    return arena_copy_buf(arena, &text);
}

static void offer_slice(struct arena *arena, const struct generation *generation, double hbm,
                        struct estimate *e)
{
    struct scenario there = e->scenario;
    struct shape shape;
    if (!fit_smallest_slice(&there, generation, hbm, &shape))
        return;
    there.hardware = hardware_of_shape(&shape);
    there.hardware.hbm = hbm > 0 ? hbm : there.hardware.hbm;
    e->offers = arena_grow(arena, e->offers, e->offer_count, sizeof *e->offers);
    e->offers[e->offer_count++] = (struct slice_offer){.type = shape_type(&shape),
                                                       .hbm = there.hardware.hbm,
                                                       .footprint = fit_choose(&there, false)};
}

/* The slice's own generation comes first. An HBM of the user's choice says nothing of the others.
 */
static void offer_slices(const struct invocation *call, const struct generation *own,
                         struct estimate *e)
{
    if (own)
        offer_slice(call->arena, own, (double)call->options.job.virtual_hbm, e);
    for (size_t i = 0; i < GENERATION_COUNT && !call->options.job.virtual_hbm; i++) {
        if (&GENERATIONS[i] != own)
            offer_slice(call->arena, &GENERATIONS[i], 0, e);
    }
}

static void sort_figures(struct arena *arena, struct estimate *e)
{
    const struct model *model = e->scenario.model;
    struct strings *state = model->is_exact ? &e->exact : &e->estimated;
    strings_extend(arena, state, STRINGS("parameters", "weights", "gradients"));
    strings_push(arena, e->scenario.work.optimizer->is_factored ? &e->estimated : state,
                 "optimizer");
    strings_extend(arena, &e->estimated, STRINGS("activations", "transient", "host RAM"));
}

static void add_notes(struct arena *arena, struct estimate *e)
{
    const struct model *model = e->scenario.model;
    const struct workload *work = &e->scenario.work;
    strings_extend(arena, &e->notes, model->notes);
    if (fit_adapter_parameters(&e->scenario) > 0)
        strings_push(
            arena, &e->notes,
            arena_printf(
                arena, "Its %s of weights are frozen, and %.0f parameters of adapters are trained.",
                fit_size((double)model->parameters * precision_weight_bytes(work->precision)).text,
                fit_adapter_parameters(&e->scenario)));
    if (model->is_for_images && !model->shape.patches && activations_are_known(model))
        strings_push(
            arena, &e->notes,
            "Its config gives no image size, so set --sequence-length to an image's patches.");
    if (!activations_are_known(model))
        strings_push(arena, &e->notes,
                     "Activations are left out, since the model's shape is unknown.");
    else if (model->family == FAMILY_T5)
        strings_push(arena, &e->notes, "Targets are taken to be as long as inputs.");
    else if (model->family == FAMILY_UNKNOWN && !model->is_shape_assumed)
        strings_push(
            arena, &e->notes,
            "Its activations are those of a LLaMA-like model of its shape, and may be far off.");
    if (model->family != FAMILY_T5 && model->shape.max_positions &&
        work->length > model->shape.max_positions)
        strings_push(arena, &e->notes,
                     arena_printf(arena, "The model's config allows only %lld positions.",
                                  (long long)model->shape.max_positions));
    if (work->precision == PRECISION_BF16)
        strings_push(arena, &e->notes,
                     "XLA_USE_BF16 stores everything in bf16, optimizer state included, so small "
                     "updates are lost to rounding.");
    if (work->precision == PRECISION_MIXED)
        strings_push(
            arena, &e->notes,
            arena_printf(
                arena,
                "Mixed precision keeps weights, gradients and optimizer state in fp32. For "
                "everything in bf16, use --precision %s.",
                e->scenario.is_torch_tpu ? "bf16-weights" : "bf16"));
    if (precision_weight_bytes(work->precision) == sizeof(float) &&
        text_ends_with(model->dtype ? model->dtype : "", "float16"))
        strings_push(arena, &e->notes,
                     "The weights are stored in 16 bits, and Transformers 5 loads them so unless "
                     "told otherwise. For that, add --precision bf16-weights.");
}

static void answer(const struct invocation *call, const struct shape *shape, struct estimate *e)
{
    take_slice(call, shape, e);
    for (int i = 0; i < MEMORY_PLAN_COUNT; i++)
        e->plans[i] = fit_measure(&e->scenario, memory_plan_at(i));
    e->best = fit_choose(&e->scenario, call->options.job.gradient_checkpointing);
    if (footprint_fits(&e->best)) {
        e->command = launch_command(call, e);
    } else {
        offer_slices(call, shape->generation, e);
        e->remedies = fit_remedies(call->arena, &e->scenario);
    }
    sort_figures(call->arena, e);
    add_notes(call->arena, e);
}

static int estimate_memory(const struct invocation *call, struct error *err)
{
    struct strings operands = call->options.operands;
    if (operands.count == 0) {
        error_usage(err, "no model was given");
        return error_hint(err, "name a folder, a config.json, a model on the Hub or a size such as "
                               "7B, before any --dtypes");
    }
    struct description description;
    describe_hosts(call, &description);
    struct model_request request = {.name = operands.items[0],
                                    .more_files = {operands.items + 1, operands.count - 1},
                                    .env = call->env,
                                    .python = describe_local_python(&description)};
    struct model model;
    struct shape shape;
    struct estimate estimate = {
        .scenario = {.model = &model, .is_torch_tpu = is_for_torch_tpu(&call->options)}};
    struct workload *work = &estimate.scenario.work;
    if (read_workload(&call->options, work, err) < 0 || find_shape(call, &shape, err) < 0 ||
        model_resolve(call->arena, &request, &model, err) < 0 || add_rows(call, &estimate, err) < 0)
        return -1;
    if (work->lora_rank && !activations_are_known(&model))
        return error_usage(
            err, "--lora-rank needs a model whose layers are known, and those of %s are not",
            model.name);
    if (work->length == UNSET)
        work->length = fit_usual_length(&model);
    answer(call, &shape, &estimate);
    SCOPED_BUF text = {0};
    if (call->options.job.json)
        estimate_append_json(&text, &estimate);
    else
        estimate_append_text(call->arena, &text, &estimate);
    return print(&text, err);
}

const struct command ESTIMATE_COMMAND = {
    .name = "estimate-memory",
    .bit = FOR_ESTIMATE,
    .operands = "MODEL",
    .summary = "Say whether a model can be trained on a slice, and by which plan.",
    .run = estimate_memory,
};
