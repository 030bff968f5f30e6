#include "library/program.h"

#include "base/file.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_CODE_BYTES ((size_t)INT32_MAX) /* the most that a protocol buffer holds */

static slicerun_error *read_signature(slicerun_program *program, PJRT_Executable *executable)
{
    PJRT_Program optimized = {.struct_size = sizeof optimized};
    PJRT_Executable_OptimizedProgram_Args args = {.executable = executable, .program = &optimized};
    TRY(CALL(program->accelerator, Executable_OptimizedProgram, &args)); /* only its size */
    SCOPED_BUF code = {0};
    optimized.code = buf_reserve(&code, optimized.code_size);
    if (!optimized.code)
        return errors_no_memory();
    TRY(CALL(program->accelerator, Executable_OptimizedProgram, &args));
    return xla_read_signature(optimized.code, optimized.code_size, &program->signature);
}

static slicerun_error *describe(slicerun_program *program)
{
    PJRT_LoadedExecutable_GetExecutable_Args got = {.loaded_executable = program->executable};
    TRY(CALL(program->accelerator, LoadedExecutable_GetExecutable, &got));
    slicerun_error *error = read_signature(program, got.executable);
    PJRT_Executable_Destroy_Args done = {.executable = got.executable};
    slicerun_error_destroy(CALL(program->accelerator, Executable_Destroy, &done));
    return error;
}

static slicerun_error *make_room(slicerun_program *program)
{
    const struct signature *signature = &program->signature;
    size_t each = signature->inputs + signature->outputs;
    program->buffers = (PJRT_Buffer **)calloc(each * (size_t)program->accelerator->local_count + 1,
                                              sizeof(PJRT_Buffer *));
    program->all_inputs = calloc(signature->inputs + 1, sizeof *program->all_inputs);
    if (!program->buffers || !program->all_inputs)
        return errors_no_memory();
    for (size_t i = 0; i < signature->inputs; i++)
        program->all_inputs[i] = (int64_t)i;
    return NULL;
}

slicerun_error *program_open(slicerun_program *program, slicerun_accelerator *accelerator,
                             const void *code, size_t size)
{
    *program = (slicerun_program){.accelerator = accelerator};
    SCOPED_BUF options = {0};
    xla_write_options(&options, accelerator->ids, accelerator->device_count);
    if (options.failed)
        return errors_no_memory();
    PJRT_Program source = {.struct_size = sizeof source,
                           .code = (char *)code,
                           .code_size = size,
                           .format = "mlir",
                           .format_size = strlen("mlir")};
    PJRT_Client_Compile_Args args = {.client = accelerator->client,
                                     .program = &source,
                                     .compile_options = options.data,
                                     .compile_options_size = options.size};
    TRY(errors_context(CALL(accelerator, Client_Compile, &args), "cannot compile the program"));
    program->executable = args.executable;
    TRY(describe(program));
    return make_room(program);
}

void program_close(slicerun_program *program)
{
    PJRT_LoadedExecutable_Destroy_Args args = {.executable = program->executable};
    if (args.executable)
        slicerun_error_destroy(CALL(program->accelerator, LoadedExecutable_Destroy, &args));
    free(program->signature.shapes);
    free((void *)program->buffers);
    free(program->all_inputs);
}

slicerun_program *program_retain(slicerun_program *program)
{
    program->references++;
    return program;
}

slicerun_error *slicerun_program_compile(slicerun_accelerator *accelerator, const void *code,
                                         size_t size, slicerun_program **program)
{
    REQUIRE(program);
    *program = NULL;
    REQUIRE(accelerator);
    REQUIRE(code);
    static const char BOM[] = "\xEF\xBB\xBF";
    size_t skipped = size >= strlen(BOM) && memcmp(code, BOM, strlen(BOM)) == 0 ? strlen(BOM) : 0;
    if (size == skipped)
        return errors_invalid("the program is empty");
    TRY(program_screen(code, size, accelerator->device_count));
    slicerun_program *made = malloc(sizeof *made);
    if (!made)
        return errors_no_memory();
    slicerun_error *error = program_open(made, accelerator_retain(accelerator),
                                         (const char *)code + skipped, size - skipped);
    program_retain(made);
    if (error)
        slicerun_program_destroy(made);
    else
        *program = made;
    return error;
}

slicerun_error *slicerun_program_load(slicerun_accelerator *accelerator, const char *path,
                                      slicerun_program **program)
{
    REQUIRE(program);
    *program = NULL;
    REQUIRE(path);
    SCOPED_BUF code = {0};
    struct error err;
    if (file_read(path, MAX_CODE_BYTES, &code, &err) < 0)
        return errors_from(access(path, F_OK) < 0 ? SLICERUN_NOT_FOUND : SLICERUN_FAILED, &err);
    return errors_context(
        slicerun_program_compile(accelerator, buf_text(&code), code.size, program), "%s", path);
}

void slicerun_program_destroy(slicerun_program *program)
{
    if (!program || --program->references > 0)
        return;
    program_close(program);
    slicerun_accelerator_destroy(program->accelerator);
    free(program);
}

size_t slicerun_program_input_count(const slicerun_program *program)
{
    return program ? program->signature.inputs : 0;
}

size_t slicerun_program_output_count(const slicerun_program *program)
{
    return program ? program->signature.outputs : 0;
}

const slicerun_shape *slicerun_program_input(const slicerun_program *program, size_t index)
{
    return index < slicerun_program_input_count(program) ? &program->signature.shapes[index] : NULL;
}

const slicerun_shape *slicerun_program_output(const slicerun_program *program, size_t index)
{
    bool exists = index < slicerun_program_output_count(program);
    return exists ? &program->signature.shapes[program->signature.inputs + index] : NULL;
}
