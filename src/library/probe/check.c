#include "library/probe/check.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* As src/cli/check_results.c lists them. A host is timed before anything waits for another. */
static const struct {
    const char *name;
    bool (*run)(struct check *check);
} CHECKS[] = {
    {"devices", check_devices},
    {"arithmetic", check_arithmetic},
    {"speed", check_speed},
    {"barrier", check_barrier},
    {"collectives", check_collectives},
    {"all-reduce", check_all_reduce},
};

bool check_all(const char *plugin, int expected_devices)
{
    struct check check = {.plugin = plugin, .expected_devices = expected_devices};
    bool is_well = true;
    for (size_t i = 0; i < COUNT_OF(CHECKS) && is_well; i++) {
        double start = check_now();
        is_well = CHECKS[i].run(&check);
        if (!is_well)
            fprintf(stderr, "the %s check failed: %s\n", CHECKS[i].name, buf_text(&check.detail));
        is_well &= report("check %s %s %.3f %s", CHECKS[i].name, is_well ? "passed" : "failed",
                          check_now() - start, buf_text(&check.detail));
        buf_free(&check.detail);
    }
    slicerun_accelerator_destroy(check.accelerator);
    return is_well;
}

bool check_fail(struct check *check, const char *format, ...)
{
    buf_free(&check->detail);
    va_list args;
    va_start(args, format);
    buf_vprintf(&check->detail, format, args);
    va_end(args);
    return false;
}

bool check_call(struct check *check, slicerun_error *error)
{
    if (!error)
        return true;
    check_fail(check, "%s", slicerun_error_message(error));
    slicerun_error_destroy(error);
    return false;
}

bool check_send(struct check *check, slicerun_shape shape, check_formula *formula,
                slicerun_tensor **tensor)
{
    slicerun_accelerator *accelerator = check->accelerator;
    int ranks = slicerun_device_count(accelerator);
    size_t count = slicerun_shape_bytes(&shape) / sizeof(float);
    size_t size = count * sizeof(float) * (size_t)slicerun_local_device_count(accelerator);
    float *values = malloc(size);
    if (!values)
        return check_fail(check, "the host is out of memory");
    const slicerun_device *device;
    for (int i = 0; (device = slicerun_local_device(accelerator, i)); i++) {
        for (size_t index = 0; index < count; index++)
            values[(size_t)i * count + index] = formula(device->rank, ranks, index);
    }
    slicerun_error *error = slicerun_tensor_create(accelerator, &shape, values, size, tensor);
    free(values);
    return check_call(check, error);
}

bool check_expect(struct check *check, const char *what, const slicerun_tensor *tensor,
                  size_t count, check_formula *formula)
{
    size_t size = count * sizeof(float);
    float *values = malloc(size);
    if (!values)
        return check_fail(check, "the host is out of memory");
    bool is_right = true;
    for (int i = 0; is_right && i < slicerun_local_device_count(check->accelerator); i++) {
        const slicerun_device *device = slicerun_local_device(check->accelerator, i);
        is_right = check_call(check, slicerun_tensor_read(tensor, i, values, size));
        for (size_t index = 0; is_right && index < count; index++) {
            float wanted = formula(device->rank, slicerun_device_count(check->accelerator), index);
            if (values[index] != wanted)
                is_right = check_fail(check, "on rank %d, element %zu of %s is %.9g, not %.9g",
                                      device->rank, index, what, values[index], wanted);
        }
    }
    free(values);
    return is_right;
}

double check_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static int by_value(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

double check_median(double *samples, size_t count)
{
    qsort(samples, count, sizeof *samples, by_value);
    return samples[count / 2];
}

void check_drop_tensor(slicerun_tensor **tensor)
{
    slicerun_tensor_destroy(*tensor);
    *tensor = NULL;
}

void check_drop_program(slicerun_program **program)
{
    slicerun_program_destroy(*program);
    *program = NULL;
}
