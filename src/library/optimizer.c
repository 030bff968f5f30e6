/* The arithmetic is in Optax's order, so that it rounds alike. */
#include "library/optimizer.h"

#include "library/tensor.h"

#include <stdlib.h>

static const slicerun_shape SCALAR = {.dtype = SLICERUN_F32};

struct writer {
    struct module module;
    const slicerun_trainer *trainer;
    struct value *slots; /* the inputs at first, and the outputs in the end */
};

const struct optimizer *optimizer_of(const slicerun_trainer_options *options)
{
    static const struct optimizer ADAMW = {"adamw", 2, {"mu", "nu"}};
    static const struct optimizer MOMENTUM = {"sgd_momentum", 1, {"trace"}};
    static const struct optimizer SGD = {"sgd", 0, {NULL}};
    if (options->optimizer == SLICERUN_ADAMW)
        return &ADAMW;
    return options->momentum > 0 ? &MOMENTUM : &SGD;
}

static struct value with_number(struct module *module, const char *name, struct value a,
                                double number)
{
    return hlo_binary(module, name, a, hlo_constant(module, number, &a.shape));
}

static struct value with_scalar(struct module *module, const char *name, struct value a,
                                struct value scalar)
{
    return hlo_binary(module, name, a, hlo_fill(module, scalar, a.shape));
}

/* a + factor * b */
static struct value add_scaled(struct module *module, struct value a, double factor, struct value b)
{
    return hlo_binary(module, "add", a, with_number(module, "multiply", b, factor));
}

static struct value flatten(struct module *module, struct value a)
{
    slicerun_shape shape = {a.shape.dtype, 1, {shapes_elements(&a.shape)}};
    return hlo_reshape(module, a, shape);
}

/* This rank's loss or gradient, over all of the batches so far. */
static struct value local_total(struct writer *writer, size_t result)
{
    const slicerun_trainer *trainer = writer->trainer;
    struct value total =
        hlo_convert(&writer->module, writer->slots[trainer->results + result], SLICERUN_F32);
    if (trainer->options.accumulation_steps == 1)
        return total;
    return hlo_binary(&writer->module, "add", writer->slots[trainer->sums + result], total);
}

static void write_accumulate(struct writer *writer)
{
    for (size_t i = 0; i <= writer->trainer->parameter_count; i++)
        writer->slots[writer->trainer->sums + i] = local_total(writer, i);
}

/* Replaces the results with their means over ranks and batches, and empties the sums. */
static void average(struct writer *writer)
{
    struct module *module = &writer->module;
    const slicerun_trainer *trainer = writer->trainer;
    double batches = (double)module->ranks * trainer->options.accumulation_steps;
    for (size_t i = 0; i <= trainer->parameter_count; i++) {
        struct value total = local_total(writer, i);
        total = trainer->options.shard_optimizer && i > 0 ? shards_sum(module, total)
                                                          : hlo_all_reduce(module, total, "add");
        writer->slots[trainer->results + i] = with_number(module, "divide", total, batches);
    }
    for (size_t i = trainer->sums; i < trainer->results; i++)
        writer->slots[i] = hlo_constant(module, 0, &writer->slots[i].shape);
}

static struct value global_norm(struct writer *writer, const struct value *gradients)
{
    struct module *module = &writer->module;
    struct value total = hlo_constant(module, 0, &SCALAR);
    for (size_t i = 0; i < writer->trainer->parameter_count; i++) {
        struct value flat = flatten(module, gradients[i]);
        struct value squares = hlo_sum(module, hlo_binary(module, "multiply", flat, flat));
        total = hlo_binary(module, "add", total, squares);
    }
    if (writer->trainer->options.shard_optimizer)
        total = hlo_all_reduce(module, total, "add");
    return hlo_unary(module, "sqrt", total);
}

static struct value clip(struct module *module, struct value gradient, struct value norm,
                         double limit)
{
    struct value is_small = hlo_compare(module, "LT", norm, hlo_constant(module, limit, &SCALAR));
    struct value unit = with_scalar(module, "divide", gradient, norm);
    return hlo_select(module, is_small, gradient, with_number(module, "multiply", unit, limit));
}

static struct value *moment_of(struct writer *writer, size_t parameter, size_t moment)
{
    const slicerun_trainer *trainer = writer->trainer;
    size_t variable = (moment + 1) * trainer->parameter_count + parameter;
    return &writer->slots[trainer->variables[variable].slot];
}

/* Moves a moment towards `sample`, and returns it corrected for its start at zero. */
static struct value moving_average(struct module *module, struct value *moment, struct value sample,
                                   double beta, struct value updates)
{
    *moment = add_scaled(module, with_number(module, "multiply", sample, 1 - beta), beta, *moment);
    struct value bias = hlo_binary(module, "power", hlo_constant(module, beta, &SCALAR), updates);
    struct value share = hlo_binary(module, "subtract", hlo_constant(module, 1, &SCALAR), bias);
    return with_scalar(module, "divide", *moment, share);
}

static struct value adam(struct writer *writer, size_t parameter, struct value gradient,
                         struct value updates)
{
    struct module *module = &writer->module;
    const slicerun_trainer_options *options = &writer->trainer->options;
    struct value square = hlo_binary(module, "multiply", gradient, gradient);
    struct value mean =
        moving_average(module, moment_of(writer, parameter, 0), gradient, options->beta1, updates);
    struct value variance =
        moving_average(module, moment_of(writer, parameter, 1), square, options->beta2, updates);
    struct value root = hlo_unary(module, "sqrt", variance);
    return hlo_binary(module, "divide", mean, with_number(module, "add", root, options->epsilon));
}

/* What the learning rate multiplies. */
static struct value direction(struct writer *writer, size_t parameter, struct value weights,
                              struct value gradient, struct value updates)
{
    const slicerun_trainer_options *options = &writer->trainer->options;
    bool is_adam = options->optimizer == SLICERUN_ADAMW;
    struct value result = is_adam ? adam(writer, parameter, gradient, updates) : gradient;
    if (options->weight_decay > 0 && writer->trainer->decays[parameter])
        result = add_scaled(&writer->module, result, options->weight_decay, weights);
    if (options->momentum > 0) {
        struct value *trace = moment_of(writer, parameter, 0);
        result = *trace = add_scaled(&writer->module, result, options->momentum, *trace);
    }
    return result;
}

static void update_parameter(struct writer *writer, size_t parameter, struct value gradient,
                             struct value updates)
{
    struct module *module = &writer->module;
    const slicerun_trainer *trainer = writer->trainer;
    const struct variable *master = &trainer->variables[parameter];
    slicerun_shape taken = writer->slots[parameter].shape;
    bool is_sharded = trainer->options.shard_optimizer;

    struct value weights = writer->slots[master->slot];
    if (is_sharded && !master->is_sharded)
        weights = shards_take(module, weights);
    struct value change = direction(writer, parameter, weights, gradient, updates);
    change = with_scalar(module, "multiply", change, writer->slots[trainer->rate]);
    weights = writer->slots[master->slot] = hlo_binary(module, "subtract", weights, change);
    weights = hlo_convert(module, weights, taken.dtype);
    writer->slots[parameter] = is_sharded ? shards_join(module, weights, &taken) : weights;
}

static void write_update(struct writer *writer)
{
    struct module *module = &writer->module;
    const slicerun_trainer *trainer = writer->trainer;
    struct value *report = &writer->slots[trainer->report];
    struct value updates = hlo_rows(module, *report, REPORT_UPDATES, REPORT_UPDATES + 1);
    updates = with_number(module, "add", hlo_reshape(module, updates, SCALAR), 1);

    average(writer);
    const struct value *gradients = &writer->slots[trainer->results + 1];
    struct value norm = global_norm(writer, gradients);
    double limit = trainer->options.max_grad_norm;
    for (size_t i = 0; i < trainer->parameter_count; i++) {
        struct value gradient = limit > 0 ? clip(module, gradients[i], norm, limit) : gradients[i];
        update_parameter(writer, i, gradient, updates);
    }
    *report = flatten(module, writer->slots[trainer->results]);
    *report = hlo_join(module, *report, flatten(module, norm));
    *report = hlo_join(module, *report, flatten(module, updates));
}

/* The program takes the slots from `first` to `end`, and returns the state among them in place. */
static slicerun_error *compile(const slicerun_trainer *trainer, const slicerun_shape *shapes,
                               size_t first, size_t end, void (*write)(struct writer *),
                               slicerun_program *program)
{
    struct writer writer = {.module = {.ranks = trainer->accelerator->device_count},
                            .trainer = trainer,
                            .slots = calloc(end, sizeof *writer.slots)};
    if (!writer.slots)
        return errors_no_memory();
    for (size_t i = first; i < end; i++) {
        int output = i < trainer->results ? (int)(i - first) : NOT_DONATED;
        writer.slots[i] = hlo_parameter(&writer.module, &shapes[i], output);
    }
    write(&writer);
    SCOPED_BUF code = {0};
    hlo_finish(&writer.module, writer.slots + first, trainer->results - first, &code);
    free(writer.slots);
    if (code.failed)
        return errors_no_memory();
    return errors_context(program_open(program, trainer->accelerator, code.data, code.size),
                          "the optimizer");
}

slicerun_error *optimizer_compile(slicerun_trainer *trainer, const slicerun_shape *shapes)
{
    if (trainer->options.accumulation_steps > 1) {
        TRY(compile(trainer, shapes, trainer->sums, trainer->rate, write_accumulate,
                    &trainer->accumulate));
    }
    return compile(trainer, shapes, 0, trainer->rate + 1, write_update, &trainer->update);
}
