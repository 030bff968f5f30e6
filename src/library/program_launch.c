/* Starts a program on every local device. */
#include "library/program.h"

static slicerun_error *check_inputs(const slicerun_program *program,
                                    const slicerun_tensor *const *inputs)
{
    for (size_t i = 0; i < program->signature.inputs; i++) {
        const slicerun_shape *wanted = &program->signature.shapes[i];
        if (!inputs[i])
            return errors_invalid("the program's input %zu is NULL", i);
        if (inputs[i]->accelerator != program->accelerator)
            return errors_invalid("the program's input %zu is on another accelerator", i);
        if (!shapes_equal(&inputs[i]->shape, wanted)) {
            return errors_invalid("the program's input %zu is a %s, but it was given a %s", i,
                                  shapes_text(wanted).text, shapes_text(&inputs[i]->shape).text);
        }
    }
    return NULL;
}

static slicerun_error *execute(slicerun_program *program, const slicerun_tensor *const *inputs,
                               slicerun_tensor **outputs, enum donation donation)
{
    const struct signature *signature = &program->signature;
    size_t devices = (size_t)program->accelerator->local_count;
    PJRT_Buffer *const *argument_lists[MAX_LOCAL_DEVICES];
    PJRT_Buffer **output_lists[MAX_LOCAL_DEVICES];
    for (size_t device = 0; device < devices; device++) {
        PJRT_Buffer **row = program->buffers + device * (signature->inputs + signature->outputs);
        for (size_t i = 0; i < signature->inputs; i++)
            row[i] = inputs[i]->buffers[device];
        argument_lists[device] = row;
        output_lists[device] = row + signature->inputs;
    }
    /* As with a call's own arguments, a later plugin wants a longer struct. */
    struct {
        PJRT_ExecuteOptions known;
        char unset[LIBRARY_ARGS_SIZE];
    } options = {
        .known = {
            .struct_size = sizeof options,
            .non_donatable_input_indices = program->all_inputs,
            .num_non_donatable_input_indices = donation == KEEP_INPUTS ? signature->inputs : 0,
        }};
    PJRT_LoadedExecutable_Execute_Args args = {.executable = program->executable,
                                               .options = &options.known,
                                               .argument_lists = argument_lists,
                                               .num_devices = devices,
                                               .num_args = signature->inputs,
                                               .output_lists = output_lists};
    TRY(CALL(program->accelerator, LoadedExecutable_Execute, &args));
    for (size_t device = 0; device < devices; device++) {
        for (size_t i = 0; i < signature->outputs; i++)
            outputs[i]->buffers[device] = output_lists[device][i];
    }
    return NULL;
}

slicerun_error *program_launch(slicerun_program *program, const slicerun_tensor *const *inputs,
                               slicerun_tensor **outputs, enum donation donation)
{
    size_t count = program->signature.outputs;
    slicerun_error *error = check_inputs(program, inputs);
    for (size_t i = 0; i < count; i++) {
        const slicerun_shape *shape = slicerun_program_output(program, i);
        outputs[i] = error ? NULL : tensor_allocate(program->accelerator, shape);
        if (!error && !outputs[i])
            error = errors_no_memory();
    }
    if (!error)
        error = execute(program, inputs, outputs, donation);
    for (size_t i = 0; i < count && error; i++)
        tensor_release(&outputs[i]);
    return error;
}

slicerun_error *slicerun_program_run(slicerun_program *program,
                                     const slicerun_tensor *const *inputs, size_t input_count,
                                     slicerun_tensor **outputs, size_t output_count)
{
    if (output_count > 0)
        REQUIRE(outputs);
    for (size_t i = 0; i < output_count; i++)
        outputs[i] = NULL;
    REQUIRE(program);
    if (input_count > 0)
        REQUIRE(inputs);
    if (input_count != program->signature.inputs || output_count != program->signature.outputs) {
        return errors_invalid("the program has %zu input(s) and %zu output(s), not %zu and %zu",
                              program->signature.inputs, program->signature.outputs, input_count,
                              output_count);
    }
    return program_launch(program, inputs, outputs, KEEP_INPUTS);
}
