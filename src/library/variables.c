#include "library/variables.h"

#include "library/program_cache.h"
#include "library/tensor.h"

#include <stdlib.h>
#include <string.h>

/* The devices count in float32, which stops here. Adam's correction has long been 1 by then. */
enum { MAX_COUNTED = 1 << 24 };

float *variables_room(const slicerun_trainer *trainer)
{
    int64_t most = 1;
    for (size_t i = 0; i < trainer->parameter_count; i++) {
        int64_t elements = shapes_elements(&trainer->variables[i].shape);
        most = elements > most ? elements : most;
    }
    return calloc((size_t)most, sizeof(float));
}

static void move_to(slicerun_tensor **slot, slicerun_tensor **tensor)
{
    slicerun_tensor_destroy(*slot);
    *slot = *tensor;
    *tensor = NULL;
}

typedef struct value change(struct module *module, struct value a, const slicerun_shape *shape);

static struct value narrow(struct module *module, struct value a, const slicerun_shape *shape)
{
    return hlo_convert(module, a, shape->dtype);
}

static struct value cut(struct module *module, struct value a, UNUSED const slicerun_shape *shape)
{
    return shards_take(module, a);
}

/* Replaces `*output`, if it succeeds. */
static slicerun_error *apply(change *how, const slicerun_tensor *input, const slicerun_shape *shape,
                             slicerun_tensor **output)
{
    struct module module = {.ranks = input->accelerator->device_count};
    struct value value = how(&module, hlo_parameter(&module, &input->shape, NOT_DONATED), shape);
    SCOPED_BUF code = {0};
    hlo_finish(&module, &value, 1, &code);
    slicerun_tensor *made = NULL;
    TRY(program_cache_apply(&code, input, &made));
    move_to(output, &made);
    return NULL;
}

slicerun_error *variables_set(slicerun_trainer *trainer, const struct variable *variable,
                              const float *values, int rank)
{
    const slicerun_shape *shape = &variable->shape;
    SCOPED_TENSOR own = NULL;
    SCOPED_TENSOR whole = NULL;
    TRY(slicerun_tensor_create(trainer->accelerator, shape, values, slicerun_shape_bytes(shape),
                               &own));
    TRY(slicerun_broadcast(own, rank, &whole));
    TRY(slicerun_tensor_wait(whole)); /* or the copies of many variables would pile up */
    tensor_release(&own);

    size_t parameter = variable->parameter;
    if (variable == &trainer->variables[parameter] && variable->slot != parameter) {
        TRY(apply(narrow, whole, slicerun_program_input(trainer->program, parameter),
                  &trainer->slots[parameter]));
    }
    if (variable->is_sharded)
        return apply(cut, whole, shape, &trainer->slots[variable->slot]);
    move_to(&trainer->slots[variable->slot], &whole);
    return NULL;
}

slicerun_error *variables_join(const slicerun_trainer *trainer, const struct variable *variable,
                               slicerun_tensor **whole)
{
    TRY(apply(shards_join, trainer->slots[variable->slot], &variable->shape, whole));
    return slicerun_tensor_wait(*whole);
}

static slicerun_error *fill(slicerun_trainer *trainer, size_t slot, const float *values)
{
    const slicerun_shape *shape = slicerun_program_input(&trainer->update, slot);
    tensor_release(&trainer->slots[slot]);
    return slicerun_tensor_create(trainer->accelerator, shape, values, slicerun_shape_bytes(shape),
                                  &trainer->slots[slot]);
}

slicerun_error *variables_clear(slicerun_trainer *trainer, size_t slot, float *room)
{
    memset(room, 0, slicerun_shape_bytes(slicerun_program_input(&trainer->update, slot)));
    return fill(trainer, slot, room);
}

slicerun_error *variables_restart(slicerun_trainer *trainer, uint64_t updates, float *room)
{
    trainer->updates = updates;
    trainer->batches = 0;
    trainer->has_loss = false;
    for (size_t slot = trainer->sums; slot < trainer->results; slot++)
        TRY(variables_clear(trainer, slot, room));
    float report[REPORT_LENGTH] = {0};
    report[REPORT_UPDATES] = (float)(updates < MAX_COUNTED ? updates : MAX_COUNTED);
    return fill(trainer, trainer->report, report);
}
