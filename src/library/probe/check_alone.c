/* The checks in which a process's devices work by themselves. */
#include "library/probe/check.h"

#include <string.h>

enum {
    SMALL = 128, /* the sides of the matrices in the programs below */
    LARGE = 512,
    MAX_PRODUCTS = 1 << 20,
    TIMINGS = 5,
};

/* Long enough that the work counts, and not its launch. */
#define TIMED_SECONDS 0.02

static const char ARITHMETIC[] =
    "func.func @main(%x: tensor<128x128xf32>) -> tensor<128x128xf32> {\n"
    "  %0 = \"stablehlo.dot\"(%x, %x)\n"
    "    : (tensor<128x128xf32>, tensor<128x128xf32>) -> tensor<128x128xf32>\n"
    "  %1 = stablehlo.add %0, %x : tensor<128x128xf32>\n"
    "  return %1 : tensor<128x128xf32>\n"
    "}\n";

/* Squares a matrix `count` times. */
static const char PRODUCTS[] =
    "func.func @main(%x: tensor<512x512xf32>, %count: tensor<i32>) -> tensor<512x512xf32> {\n"
    "  %0:2 = stablehlo.while(%left = %count, %m = %x) : tensor<i32>, tensor<512x512xf32>\n"
    "  cond {\n"
    "    %zero = stablehlo.constant dense<0> : tensor<i32>\n"
    "    %more = stablehlo.compare GT, %left, %zero : (tensor<i32>, tensor<i32>) -> tensor<i1>\n"
    "    stablehlo.return %more : tensor<i1>\n"
    "  } do {\n"
    "    %one = stablehlo.constant dense<1> : tensor<i32>\n"
    "    %fewer = stablehlo.subtract %left, %one : tensor<i32>\n"
    "    %square = \"stablehlo.dot\"(%m, %m)\n"
    "      : (tensor<512x512xf32>, tensor<512x512xf32>) -> tensor<512x512xf32>\n"
    "    stablehlo.return %fewer, %square : tensor<i32>, tensor<512x512xf32>\n"
    "  }\n"
    "  return %0#1 : tensor<512x512xf32>\n"
    "}\n";

bool check_devices(struct check *check)
{
    if (!check_call(check, slicerun_accelerator_create(check->plugin, &check->accelerator)))
        return false;
    int count = slicerun_device_count(check->accelerator);
    const char *kind = slicerun_local_device(check->accelerator, 0)->kind;
    if (!strstr(kind, "TPU"))
        return check_fail(check, "the job runs on %s, not on a TPU", kind);
    if (count != check->expected_devices)
        return check_fail(check, "the world size is %d, not %d", count, check->expected_devices);
    buf_printf(&check->detail, "world size %d on %s", count, kind);
    return true;
}

static bool compile(struct check *check, const char *code, slicerun_program **program)
{
    return check_call(check,
                      slicerun_program_compile(check->accelerator, code, strlen(code), program));
}

/* Whole numbers that bfloat16 holds, so that a TPU's product of them is exact. */
static float operand(int rank, UNUSED int ranks, size_t index)
{
    return (float)((index * 7 + index / SMALL + (size_t)rank) % 31) - 15;
}

static float arithmetic_result(int rank, int ranks, size_t index)
{
    size_t row = index / SMALL;
    size_t column = index % SMALL;
    float sum = operand(rank, ranks, index);
    for (size_t i = 0; i < SMALL; i++)
        sum += operand(rank, ranks, row * SMALL + i) * operand(rank, ranks, i * SMALL + column);
    return sum;
}

bool check_arithmetic(struct check *check)
{
    CHECK_PROGRAM program = NULL;
    CHECK_TENSOR x = NULL;
    CHECK_TENSOR result = NULL;
    buf_puts(&check->detail, "a matrix product and a sum are exact on every device");
    return compile(check, ARITHMETIC, &program) &&
           check_send(check, *slicerun_program_input(program, 0), operand, &x) &&
           check_call(check, slicerun_program_run(program, (const slicerun_tensor *[]){x}, 1,
                                                  &result, 1)) &&
           check_expect(check, "a matrix product", result, SMALL * SMALL, arithmetic_result);
}

/* This matrix is its own square. */
static float steady(UNUSED int rank, UNUSED int ranks, UNUSED size_t index)
{
    return 1.0F / LARGE;
}

static bool time_products(struct check *check, slicerun_program *program, const slicerun_tensor *x,
                          int32_t count, double *seconds)
{
    CHECK_TENSOR counter = NULL;
    CHECK_TENSOR result = NULL;
    if (!check_call(check,
                    slicerun_tensor_create(check->accelerator, slicerun_program_input(program, 1),
                                           &count, sizeof count, &counter)))
        return false;
    const slicerun_tensor *inputs[] = {x, counter};
    double start = check_now();
    bool has_run = check_call(check, slicerun_program_run(program, inputs, 2, &result, 1)) &&
                   check_call(check, slicerun_tensor_wait(result));
    *seconds = check_now() - start;
    return has_run;
}

/* Its detail is a bare number, in GFLOP/s for each device, which the launcher compares. */
bool check_speed(struct check *check)
{
    CHECK_PROGRAM program = NULL;
    CHECK_TENSOR x = NULL;
    double seconds[TIMINGS];
    if (!compile(check, PRODUCTS, &program) ||
        !check_send(check, *slicerun_program_input(program, 0), steady, &x) ||
        !time_products(check, program, x, 1, seconds)) /* the first run loads the program */
        return false;
    int32_t count = 1;
    for (;; count *= 2) {
        if (!time_products(check, program, x, count, seconds))
            return false;
        if (seconds[0] >= TIMED_SECONDS || count == MAX_PRODUCTS)
            break;
    }
    for (size_t i = 1; i < TIMINGS; i++) {
        if (!time_products(check, program, x, count, &seconds[i]))
            return false;
    }
    double operations = 2.0 * LARGE * LARGE * LARGE * count;
    buf_printf(&check->detail, "%g", operations / check_median(seconds, TIMINGS) / 1e9);
    return true;
}
