/* errors CASE [ARGUMENTS]: each fault must come back as an error, and leave nothing behind. */
#include "expect.h"

#define INVALID SLICERUN_INVALID_ARGUMENT
#define COMPILE(code, program) slicerun_program_compile(accelerator, code, strlen(code), program)
#define DOUBLER(type)                                                                              \
    "func.func @main(%x: " type ") -> " type " {\n%0 = stablehlo.add %x, %x : " type               \
    "\nreturn %0 : " type "\n}\n"

static const slicerun_shape TRIPLE = {SLICERUN_I32, 1, {3}};
static const int32_t NUMBERS[] = {1, 2, 3};

static slicerun_tensor *send_numbers(slicerun_accelerator *accelerator)
{
    slicerun_tensor *tensor;
    SUCCEEDS(slicerun_tensor_create(accelerator, &TRIPLE, NUMBERS, sizeof NUMBERS, &tensor));
    return tensor;
}

static void expect_multiple(slicerun_tensor *tensor, int factor)
{
    int32_t numbers[3];
    SUCCEEDS(slicerun_tensor_read(tensor, 0, numbers, sizeof numbers));
    EXPECT(numbers[0] == factor && numbers[2] == 3 * factor);
    slicerun_tensor_destroy(tensor);
}

static void wrong_shapes(slicerun_accelerator *accelerator)
{
    static slicerun_shape unset;
    const slicerun_shape impossible[] = {unset,
                                         {SLICERUN_F32, -1, {0}},
                                         {SLICERUN_F32, SLICERUN_MAX_AXES + 1, {0}},
                                         {SLICERUN_F32, 1, {-3}},
                                         {SLICERUN_F32, 2, {INT64_MAX, INT64_MAX}}};
    slicerun_tensor *tensor = send_numbers(accelerator);
    slicerun_tensor *result = tensor;
    for (size_t i = 0; i < sizeof impossible / sizeof *impossible; i++)
        FAILS(slicerun_tensor_create(accelerator, &impossible[i], NUMBERS, 4, &result), INVALID,
              "the shape");
    EXPECT(!result);
    int32_t room[4];
    FAILS(slicerun_tensor_create(accelerator, &TRIPLE, NUMBERS, 8, &result), INVALID, "12 bytes");
    FAILS(slicerun_tensor_create(accelerator, &TRIPLE, NULL, 12, &result), INVALID, "`data`");
    FAILS(slicerun_tensor_read(tensor, 0, room, sizeof room), INVALID, "12 bytes, not 16");
    FAILS(slicerun_tensor_read(tensor, 4, room, 12), INVALID, "none numbered 4");
    FAILS(slicerun_reduce_scatter(tensor, SLICERUN_SUM, &result), INVALID, "among 4 ranks");
    FAILS(slicerun_reduce(tensor, SLICERUN_MEAN, &result), INVALID, "has no mean");
    FAILS(slicerun_reduce(NULL, SLICERUN_SUM, &result), INVALID, "`tensor`");
    FAILS(slicerun_broadcast(tensor, 4, &result), INVALID, "none numbered 4");

    slicerun_program *program;
    const slicerun_tensor *inputs[] = {tensor, tensor};
    SUCCEEDS(COMPILE(DOUBLER("tensor<3xf32>"), &program));
    FAILS(slicerun_program_run(program, inputs, 1, &result, 1), INVALID, "given a tensor<3xi32>");
    FAILS(slicerun_program_run(program, inputs, 2, &result, 1), INVALID, "not 2 and 1");
    slicerun_program_destroy(program);
    slicerun_tensor_destroy(tensor);
}

static void empty_arrays(slicerun_accelerator *accelerator)
{
    slicerun_tensor *empty;
    slicerun_tensor *result;
    SUCCEEDS(slicerun_tensor_create(accelerator, &(slicerun_shape){SLICERUN_F32, 2, {0, 3}}, NULL,
                                    0, &empty));
    SUCCEEDS(slicerun_gather(empty, &result));
    SUCCEEDS(slicerun_tensor_read(result, 0, NULL, 0));
    slicerun_tensor_destroy(result);
    SUCCEEDS(slicerun_reduce_scatter(empty, SLICERUN_MEAN, &result));
    slicerun_tensor_destroy(result);
    SUCCEEDS(slicerun_broadcast(empty, 1, &result));
    SUCCEEDS(slicerun_tensor_wait(result));
    slicerun_tensor_destroy(result);
    slicerun_tensor_destroy(empty);
}

/* Each device holds 1 MiB. */
static void exhausted_hbm(slicerun_accelerator *accelerator)
{
    static char zeros[2 << 20];
    slicerun_shape shape = {SLICERUN_U8, 1, {sizeof zeros}};
    slicerun_tensor *tensor;
    slicerun_tensor *result;
    FAILS(slicerun_tensor_create(accelerator, &shape, zeros, sizeof zeros, &tensor),
          SLICERUN_OUT_OF_MEMORY, "");
    shape.sizes[0] = 400 << 10;
    size_t size = slicerun_shape_bytes(&shape);
    SUCCEEDS(slicerun_tensor_create(accelerator, &shape, zeros, size, &tensor));
    FAILS(slicerun_gather(tensor, &result), SLICERUN_OUT_OF_MEMORY, "compile");

    slicerun_program *program;
    slicerun_tensor *ballast;
    const slicerun_tensor *input = tensor;
    SUCCEEDS(COMPILE(DOUBLER("tensor<409600xui8>"), &program));
    SUCCEEDS(slicerun_tensor_create(accelerator, &shape, zeros, size, &ballast));
    FAILS(slicerun_program_run(program, &input, 1, &result, 1), SLICERUN_OUT_OF_MEMORY, "");
    slicerun_tensor_destroy(ballast);
    SUCCEEDS(slicerun_program_run(program, &input, 1, &result, 1));
    SUCCEEDS(slicerun_tensor_wait(result));
    slicerun_tensor_destroy(result);
    slicerun_tensor_destroy(tensor);
    slicerun_program_destroy(program);
}

/* The accelerator goes first, and a program while it may still be running. */
static void any_order(slicerun_accelerator *accelerator)
{
    slicerun_program *program;
    SUCCEEDS(COMPILE("\xEF\xBB\xBF// saved on Windows\r\n" DOUBLER("tensor<3xi32>"), &program));
    slicerun_tensor *tensor = send_numbers(accelerator);
    slicerun_accelerator_destroy(accelerator);
    slicerun_tensor *doubled;
    slicerun_tensor *sum;
    SUCCEEDS(slicerun_program_run(program, (const slicerun_tensor *[]){tensor}, 1, &doubled, 1));
    slicerun_program_destroy(program);
    slicerun_tensor_destroy(tensor);
    SUCCEEDS(slicerun_reduce(doubled, SLICERUN_SUM, &sum));
    slicerun_tensor_destroy(doubled);
    expect_multiple(sum, 8);
}

static void print_outcome(const char *name, slicerun_error *error)
{
    const char *message = slicerun_error_message(error);
    printf("%s %d %.*s\n", name, error ? (int)slicerun_error_code(error) : 0,
           (int)strcspn(message, "\n"), message);
    slicerun_error_destroy(error);
}

static void on_one_host(char **programs)
{
    slicerun_accelerator *accelerator;
    slicerun_accelerator *second;
    SUCCEEDS(slicerun_accelerator_create(NULL, &accelerator));
    /* A process's chips serve all its clients, and outlast each but the last. */
    SUCCEEDS(slicerun_accelerator_create(NULL, &second));
    expect_multiple(send_numbers(second), 1);
    slicerun_accelerator_destroy(second);
    for (; *programs; programs++) {
        slicerun_program *program;
        print_outcome(*programs, slicerun_program_load(accelerator, *programs, &program));
        slicerun_program_destroy(program);
    }
    wrong_shapes(accelerator);
    empty_arrays(accelerator);
    exhausted_hbm(accelerator);
    any_order(accelerator);
}

/* The peer's status is 0, so that the launcher leaves the survivor to find out. */
static void with_dying_peer(void)
{
    slicerun_accelerator *accelerator;
    SUCCEEDS(slicerun_accelerator_create(NULL, &accelerator));
    SUCCEEDS(slicerun_wait_for_everyone(accelerator));
    if (!slicerun_is_main_process(accelerator))
        _Exit(EXIT_SUCCESS);
    print_outcome("first", slicerun_wait_for_everyone(accelerator));
    print_outcome("again", slicerun_wait_for_everyone(accelerator));
    slicerun_accelerator_destroy(accelerator);
}

int main(int argc, char **argv)
{
    EXPECT(argc > 1);
    slicerun_accelerator *accelerator = NULL;
    if (strcmp(argv[1], "host") == 0)
        on_one_host(argv + 2);
    else if (strcmp(argv[1], "peer") == 0)
        with_dying_peer();
    else
        print_outcome("create", slicerun_accelerator_create(argv[2], &accelerator));
    slicerun_accelerator_destroy(accelerator);
    return 0;
}
