/* Lays out a trainer's state, compiles its programs, and gives it its first values. */
#include "library/agreement.h"
#include "library/optimizer.h"
#include "library/tensor.h"
#include "library/variables.h"
#include "library/weights_file.h"

#include <stdlib.h>

#define FIRST_OPTIONS_SIZE (offsetof(slicerun_trainer_options, weights_file) + sizeof(char *))

struct preparation {
    slicerun_trainer *trainer;
    const slicerun_parameter *parameters;
    const char *path;
    struct weights_file file;
    float *room;
};

static slicerun_shape in_float32(const slicerun_shape *shape)
{
    slicerun_shape wide = *shape;
    wide.dtype = SLICERUN_F32;
    return wide;
}

static slicerun_error *list_variables(slicerun_trainer *trainer,
                                      const slicerun_parameter *parameters)
{
    const struct optimizer *optimizer = optimizer_of(&trainer->options);
    size_t count = trainer->parameter_count;
    trainer->variable_count = count * (1 + optimizer->moment_count);
    trainer->variables = calloc(trainer->variable_count, sizeof *trainer->variables);
    trainer->decays = calloc(count, sizeof *trainer->decays);
    if (!trainer->variables || !trainer->decays)
        return errors_no_memory();
    size_t next_slot = count;
    for (size_t i = 0; i < trainer->variable_count; i++) {
        size_t parameter = i % count;
        const slicerun_shape *taken = slicerun_program_input(trainer->program, parameter);
        bool is_taken = i < count && taken->dtype == SLICERUN_F32;
        struct variable *variable = &trainer->variables[i];
        *variable = (struct variable){.shape = in_float32(taken),
                                      .parameter = parameter,
                                      .slot = is_taken ? parameter : next_slot++,
                                      .is_sharded = !is_taken && trainer->options.shard_optimizer};
        if (i >= count)
            buf_printf(&variable->name, OPTIMIZER_PREFIX "%s/", optimizer->moments[i / count - 1]);
        buf_puts(&variable->name, parameters[parameter].name);
        if (variable->name.failed)
            return errors_no_memory();
        trainer->decays[parameter] = !parameters[parameter].no_weight_decay;
    }
    trainer->report = next_slot;
    return NULL;
}

static slicerun_error *make_slots(slicerun_trainer *trainer)
{
    const struct signature *signature = &trainer->program->signature;
    trainer->sums = trainer->report + 1;
    trainer->results =
        trainer->sums + (trainer->options.accumulation_steps > 1 ? signature->outputs : 0);
    trainer->rate = trainer->results + signature->outputs;
    trainer->slots = (slicerun_tensor **)calloc(trainer->rate + 1, sizeof(void *));
    trainer->outputs = (slicerun_tensor **)calloc(trainer->results, sizeof(void *));
    trainer->inputs = (const slicerun_tensor **)calloc(signature->inputs, sizeof(void *));
    return trainer->slots && trainer->outputs && trainer->inputs ? NULL : errors_no_memory();
}

static slicerun_error *compile(slicerun_trainer *trainer)
{
    slicerun_shape *shapes = calloc(trainer->rate + 1, sizeof *shapes);
    if (!shapes)
        return errors_no_memory();
    for (size_t i = 0; i < trainer->parameter_count; i++)
        shapes[i] = *slicerun_program_input(trainer->program, i);
    for (size_t i = 0; i < trainer->variable_count; i++) {
        const struct variable *variable = &trainer->variables[i];
        slicerun_shape shard = shards_shape(&variable->shape, trainer->accelerator->device_count);
        shapes[variable->slot] = variable->is_sharded ? shard : variable->shape;
    }
    shapes[trainer->report] = (slicerun_shape){SLICERUN_F32, 1, {REPORT_LENGTH}};
    for (size_t i = trainer->sums; i < trainer->results; i++)
        shapes[i] = in_float32(slicerun_program_output(trainer->program, i - trainer->sums));
    for (size_t i = trainer->results; i < trainer->rate; i++)
        shapes[i] = *slicerun_program_output(trainer->program, i - trainer->results);
    shapes[trainer->rate] = (slicerun_shape){.dtype = SLICERUN_F32};
    slicerun_error *error = optimizer_compile(trainer, shapes);
    free(shapes);
    return error;
}

static slicerun_error *in_file(const struct preparation *work, slicerun_error *error)
{
    return errors_context(error, "cannot take the weights from %s", work->path);
}

static slicerun_error *check_first_value(struct preparation *work, const struct variable *variable)
{
    const slicerun_parameter *parameter = &work->parameters[variable->parameter];
    const slicerun_shape *taken =
        slicerun_program_input(work->trainer->program, variable->parameter);
    if (parameter->data) {
        if (parameter->size == slicerun_shape_bytes(taken) ||
            parameter->size == slicerun_shape_bytes(&variable->shape))
            return NULL;
        return errors_invalid("the parameter %s is a %s, which takes %zu bytes in float32, but its "
                              "data has %zu",
                              parameter->name, shapes_text(taken).text,
                              slicerun_shape_bytes(&variable->shape), parameter->size);
    }
    if (!work->path) {
        return errors_invalid("the parameter %s has no data, and there is no weights_file",
                              parameter->name);
    }
    if (work->file.fd < 0)
        TRY(in_file(work, weights_file_open(&work->file, work->path)));
    return in_file(work, weights_file_check(&work->file, variable));
}

static slicerun_error *check_first_values(struct preparation *work)
{
    const slicerun_trainer *trainer = work->trainer;
    for (size_t i = 0; i < trainer->variable_count; i++) {
        if (trainer->variables[i].parameter == i) /* and so no moment */
            TRY(check_first_value(work, &trainer->variables[i]));
    }
    return NULL;
}

static slicerun_error *read_first_value(struct preparation *work, size_t index)
{
    const slicerun_parameter *parameter = &work->parameters[index];
    const struct variable *variable = &work->trainer->variables[index];
    if (!parameter->data)
        return in_file(work, weights_file_read(&work->file, variable, work->room));
    const slicerun_shape *shape = parameter->size == slicerun_shape_bytes(&variable->shape)
                                      ? &variable->shape
                                      : slicerun_program_input(work->trainer->program, index);
    weights_to_float32(shape->dtype, parameter->data, (size_t)shapes_elements(shape), work->room);
    return NULL;
}

static slicerun_error *start_optimizer(slicerun_trainer *trainer, float *room)
{
    for (size_t i = trainer->parameter_count; i < trainer->variable_count; i++)
        TRY(variables_clear(trainer, trainer->variables[i].slot, room));
    TRY(variables_restart(trainer, 0, room));
    return slicerun_trainer_set_learning_rate(trainer, trainer->options.learning_rate);
}

/* All that needs no other process. */
static slicerun_error *build(struct preparation *work, slicerun_program *program, size_t count,
                             const slicerun_trainer_options *given)
{
    slicerun_trainer_options options = SLICERUN_TRAINER_DEFAULTS;
    TRY(errors_take_options(&options, FIRST_OPTIONS_SIZE, given));
    TRY(trainer_check_request(program, work->parameters, count, &options));
    work->path = options.weights_file;
    options.weights_file = NULL;

    slicerun_trainer *trainer = work->trainer = malloc(sizeof *trainer);
    if (!trainer)
        return errors_no_memory();
    *trainer = (slicerun_trainer){.accelerator = program->accelerator,
                                  .program = program_retain(program),
                                  .options = options,
                                  .parameter_count = count};
    TRY(list_variables(trainer, work->parameters));
    TRY(make_slots(trainer));
    if (slicerun_is_main_process(trainer->accelerator))
        TRY(check_first_values(work));
    TRY(compile(trainer));
    work->room = variables_room(trainer);
    if (!work->room)
        return errors_no_memory();
    return start_optimizer(trainer, work->room);
}

static slicerun_error *spread_first_values(struct preparation *work)
{
    slicerun_trainer *trainer = work->trainer;
    bool is_main = slicerun_is_main_process(trainer->accelerator);
    slicerun_error *unread = NULL; /* the others must not be left in a collective */
    for (size_t i = 0; i < trainer->parameter_count; i++) {
        if (is_main && !unread)
            unread = read_first_value(work, i);
        slicerun_error *error = variables_set(trainer, &trainer->variables[i], work->room, 0);
        if (error) {
            slicerun_error_destroy(unread);
            return error;
        }
    }
    return agreement_on_error(trainer->accelerator, unread);
}

slicerun_error *slicerun_prepare(slicerun_program *program, const slicerun_parameter *parameters,
                                 size_t parameter_count, const slicerun_trainer_options *options,
                                 slicerun_trainer **trainer)
{
    REQUIRE(trainer);
    *trainer = NULL;
    REQUIRE(program);
    REQUIRE(parameters);
    REQUIRE(options);
    struct preparation work = {.parameters = parameters, .file.fd = -1};
    slicerun_error *error =
        agreement_on_error(program->accelerator, build(&work, program, parameter_count, options));
    if (!error)
        error = spread_first_values(&work);
    weights_file_close(&work.file);
    free(work.room);
    if (error)
        slicerun_trainer_destroy(work.trainer);
    else
        *trainer = work.trainer;
    return error;
}
