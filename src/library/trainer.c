#include "library/trainer.h"

#include <float.h>
#include <stdlib.h>

void slicerun_trainer_destroy(slicerun_trainer *trainer)
{
    if (!trainer)
        return;
    for (size_t i = 0; trainer->slots && i <= trainer->rate; i++)
        slicerun_tensor_destroy(trainer->slots[i]);
    for (size_t i = 0; trainer->variables && i < trainer->variable_count; i++)
        buf_free(&trainer->variables[i].name);
    program_close(&trainer->accumulate);
    program_close(&trainer->update);
    slicerun_program_destroy(trainer->program);
    free(trainer->decays);
    free(trainer->variables);
    free((void *)trainer->slots);
    free((void *)trainer->inputs);
    free((void *)trainer->outputs);
    free(trainer);
}

slicerun_error *trainer_check_whole(const slicerun_trainer *trainer)
{
    if (!trainer->is_half_loaded)
        return NULL;
    return errors_create(SLICERUN_FAILED,
                         "the trainer holds only part of a checkpoint; load one again");
}

static slicerun_error *take_gradients(slicerun_trainer *trainer,
                                      const slicerun_tensor *const *batch, size_t batch_count)
{
    size_t count = trainer->parameter_count;
    size_t wanted = trainer->program->signature.inputs - count;
    if (batch_count != wanted) {
        return errors_invalid("after its %zu parameter(s) the program takes a batch of %zu "
                              "tensor(s), not %zu",
                              count, wanted, batch_count);
    }
    for (size_t i = 0; i < count + batch_count; i++)
        trainer->inputs[i] = i < count ? trainer->slots[i] : batch[i - count];
    return program_launch(trainer->program, trainer->inputs, trainer->slots + trainer->results,
                          KEEP_INPUTS);
}

/* Runs a program whose inputs begin at slot `first`, and whose outputs replace them. */
static slicerun_error *advance(slicerun_trainer *trainer, slicerun_program *program, size_t first)
{
    slicerun_tensor **slots = trainer->slots + first;
    TRY(program_launch(program, (const slicerun_tensor *const *)slots, trainer->outputs,
                       DONATE_INPUTS));
    for (size_t i = 0; i < program->signature.outputs; i++) {
        slicerun_tensor_destroy(slots[i]);
        slots[i] = trainer->outputs[i];
    }
    return NULL;
}

static slicerun_error *use_gradients(slicerun_trainer *trainer)
{
    if (trainer->batches + 1 < trainer->options.accumulation_steps) {
        TRY(advance(trainer, &trainer->accumulate, trainer->sums));
        trainer->batches++;
        return NULL;
    }
    TRY(advance(trainer, &trainer->update, 0));
    trainer->batches = 0;
    trainer->updates++;
    trainer->has_loss = true;
    return NULL;
}

slicerun_error *slicerun_trainer_step(slicerun_trainer *trainer,
                                      const slicerun_tensor *const *batch, size_t batch_count)
{
    REQUIRE(trainer);
    if (batch_count > 0)
        REQUIRE(batch);
    TRY(trainer_check_whole(trainer));
    TRY(take_gradients(trainer, batch, batch_count));
    slicerun_error *error = use_gradients(trainer);
    for (size_t i = trainer->results; i < trainer->rate; i++)
        tensor_release(&trainer->slots[i]);
    return error;
}

slicerun_error *slicerun_trainer_set_learning_rate(slicerun_trainer *trainer, double learning_rate)
{
    REQUIRE(trainer);
    if (!(learning_rate >= 0 && learning_rate <= FLT_MAX))
        return errors_invalid("learning_rate must be finite and at least 0, not %g", learning_rate);
    slicerun_tensor **slot = &trainer->slots[trainer->rate];
    if (*slot && learning_rate == trainer->options.learning_rate)
        return NULL;
    float narrow = (float)learning_rate;
    slicerun_tensor *rate;
    TRY(slicerun_tensor_create(trainer->accelerator, &(slicerun_shape){.dtype = SLICERUN_F32},
                               &narrow, sizeof narrow, &rate));
    slicerun_tensor_destroy(*slot);
    *slot = rate;
    trainer->options.learning_rate = learning_rate;
    return NULL;
}

uint64_t slicerun_trainer_update_count(const slicerun_trainer *trainer)
{
    return trainer ? trainer->updates : 0;
}

bool slicerun_trainer_is_accumulating(const slicerun_trainer *trainer)
{
    return trainer && trainer->batches > 0;
}

static slicerun_error *read_report(const slicerun_trainer *trainer, int index, float *value)
{
    if (!trainer->has_loss)
        return errors_invalid("there has been no update since the trainer was prepared or loaded");
    float report[REPORT_LENGTH];
    TRY(slicerun_tensor_read(trainer->slots[trainer->report], 0, report, sizeof report));
    *value = report[index];
    return NULL;
}

slicerun_error *slicerun_trainer_loss(const slicerun_trainer *trainer, float *loss)
{
    REQUIRE(trainer);
    REQUIRE(loss);
    return read_report(trainer, REPORT_LOSS, loss);
}

slicerun_error *slicerun_trainer_grad_norm(const slicerun_trainer *trainer, float *norm)
{
    REQUIRE(trainer);
    REQUIRE(norm);
    return read_report(trainer, REPORT_NORM, norm);
}

const slicerun_tensor *const *slicerun_trainer_weights(const slicerun_trainer *trainer)
{
    return trainer ? (const slicerun_tensor *const *)trainer->slots : NULL;
}
