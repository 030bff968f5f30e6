/* What slicerun_prepare refuses before it touches a device. */
#include "base/text.h"
#include "library/trainer.h"
#include "weights/safetensors.h"

#include <float.h>
#include <string.h>

static slicerun_error *check_options(const slicerun_trainer_options *options)
{
    const struct {
        const char *name;
        double value;
        bool is_fraction;
    } numbers[] = {
        {"learning_rate", options->learning_rate, false},
        {"momentum", options->momentum, true},
        {"beta1", options->beta1, true},
        {"beta2", options->beta2, true},
        {"epsilon", options->epsilon, false},
        {"weight_decay", options->weight_decay, false},
        {"max_grad_norm", options->max_grad_norm, false},
    };
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        double value = numbers[i].value;
        if (!(value >= 0 && value <= FLT_MAX) || (numbers[i].is_fraction && (float)value >= 1)) {
            return errors_invalid("%s must be %s and at least 0, not %g", numbers[i].name,
                                  numbers[i].is_fraction ? "below 1" : "finite", value);
        }
    }
    if (options->optimizer != SLICERUN_SGD && options->optimizer != SLICERUN_ADAMW)
        return errors_invalid("%d is no slicerun_optimizer", (int)options->optimizer);
    if (options->optimizer == SLICERUN_ADAMW && options->momentum != 0)
        return errors_invalid("momentum is for SGD; AdamW has beta1");
    if (options->accumulation_steps < 1) {
        return errors_invalid("accumulation_steps must be at least 1, not %d",
                              options->accumulation_steps);
    }
    return NULL;
}

static bool is_printable(const char *name)
{
    for (size_t left = strlen(name), length = 0; left > 0; left -= length, name += length) {
        length = text_utf8_length(name, left);
        if (length == 0 || (unsigned char)*name < ' ' || *name == 0x7f)
            return false;
    }
    return true;
}

static slicerun_error *check_name(const slicerun_parameter *parameters, size_t index)
{
    const char *name = parameters[index].name;
    if (text_is_empty(name) || !is_printable(name))
        return errors_invalid("parameter %zu needs a name of printable UTF-8", index);
    if (text_equal(name, SAFETENSORS_METADATA) || text_after(name, OPTIMIZER_PREFIX))
        return errors_invalid("checkpoints keep the name %s for themselves; choose another", name);
    for (size_t i = 0; i < index; i++) {
        if (text_equal(parameters[i].name, name))
            return errors_invalid("parameters %zu and %zu are both named %s", i, index, name);
    }
    return NULL;
}

static slicerun_error *check_parameter(const char *name, const slicerun_shape *shape,
                                       const slicerun_shape *gradient)
{
    if (!dtype_of(shape->dtype)->is_float || shape->dtype == SLICERUN_F64 ||
        shapes_elements(shape) == 0) {
        return errors_invalid("the parameter %s is a %s, but only arrays of f32, bf16 or f16 that "
                              "are not empty can be trained; pass it with the batch",
                              name, shapes_text(shape).text);
    }
    slicerun_shape wanted = *shape;
    wanted.dtype = gradient->dtype;
    if (!dtype_of(gradient->dtype)->is_float || !shapes_equal(&wanted, gradient)) {
        return errors_invalid("the parameter %s is a %s, but its gradient is a %s; the program "
                              "must return the gradients in the order of its inputs",
                              name, shapes_text(shape).text, shapes_text(gradient).text);
    }
    return NULL;
}

slicerun_error *trainer_check_request(const slicerun_program *program,
                                      const slicerun_parameter *parameters, size_t count,
                                      const slicerun_trainer_options *options)
{
    TRY(check_options(options));
    const struct signature *signature = &program->signature;
    if (count == 0)
        return errors_invalid("there are no parameters to train");
    if (signature->inputs < count || signature->outputs != count + 1) {
        return errors_invalid("the program must take the %zu parameter(s) first, and return the "
                              "loss and a gradient for each, but it has %zu input(s) and %zu "
                              "output(s)",
                              count, signature->inputs, signature->outputs);
    }
    const slicerun_shape *loss = slicerun_program_output(program, 0);
    if (!dtype_of(loss->dtype)->is_float || shapes_elements(loss) != 1) {
        return errors_invalid("the program's first output must be the loss, one float, not a %s",
                              shapes_text(loss).text);
    }
    for (size_t i = 0; i < count; i++) {
        TRY(check_name(parameters, i));
        TRY(check_parameter(parameters[i].name, slicerun_program_input(program, i),
                            slicerun_program_output(program, i + 1)));
    }
    return NULL;
}
