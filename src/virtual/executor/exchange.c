#include "virtual/executor/exchange.h"

#include "pjrt/abi.h"
#include "virtual/executor/exports.h"

#include <stdlib.h>
#include <string.h>

enum { BLOCK_BYTES = 16 << 10 }; /* a running total stays in the first cache */

static executor_compute *compute_in_python;

void executor_compute_with(executor_compute *compute)
{
    compute_in_python = compute;
}

typedef void adder(void *restrict total, const void *restrict addend, size_t bytes);

#define DEFINE_ADDER(name, type)                                                                   \
    static void name(void *restrict total, const void *restrict addend, size_t bytes)              \
    {                                                                                              \
        for (size_t i = 0; i < bytes / sizeof(type); i++)                                          \
            ((type *)total)[i] += ((const type *)addend)[i];                                       \
    }

DEFINE_ADDER(add_f32, float)
DEFINE_ADDER(add_f64, double)
DEFINE_ADDER(add_u32, uint32_t)
DEFINE_ADDER(add_u64, uint64_t)

static adder *const ADDERS[] = {[KERNEL_SUM_F32] = add_f32,
                                [KERNEL_SUM_F64] = add_f64,
                                [KERNEL_SUM_U32] = add_u32,
                                [KERNEL_SUM_U64] = add_u64};

static const char *operand(const struct part *part)
{
    return part->operands[0]->data;
}

static char *result(const struct part *part)
{
    return part->results[0]->data;
}

static void sum(const struct part *const *members, size_t count, size_t start, size_t bytes,
                char *total)
{
    for (size_t done = 0; done < bytes; done += BLOCK_BYTES) {
        size_t block = bytes - done < BLOCK_BYTES ? bytes - done : BLOCK_BYTES;
        memcpy(total + done, operand(members[0]) + start + done, block);
        for (size_t i = 1; i < count; i++)
            ADDERS[members[0]->kernel](total + done, operand(members[i]) + start + done, block);
    }
}

static void share_first_result(const struct part *const *members, size_t count)
{
    for (size_t i = 1; i < count; i++)
        memcpy(result(members[i]), result(members[0]), members[0]->result_bytes);
}

static void all_reduce(const struct part *const *members, size_t count)
{
    sum(members, count, 0, members[0]->result_bytes, result(members[0]));
    share_first_result(members, count);
}

static void reduce_scatter(const struct part *const *members, size_t count)
{
    size_t piece = members[0]->result_bytes / members[0]->rows;
    for (size_t row = 0; row < members[0]->rows; row++) {
        for (size_t i = 0; i < count; i++)
            sum(members, count, (row * count + i) * piece, piece, result(members[i]) + row * piece);
    }
}

static void all_gather(const struct part *const *members, size_t count)
{
    size_t piece = members[0]->operand_bytes / members[0]->rows;
    char *next = result(members[0]);
    for (size_t row = 0; row < members[0]->rows; row++) {
        for (size_t i = 0; i < count; i++)
            next = mempcpy(next, operand(members[i]) + row * piece, piece);
    }
    share_first_result(members, count);
}

static void leave_to_python(const struct part *const *members, size_t count)
{
    size_t buffer_count = members[0]->operand_count + members[0]->result_count;
    struct ffi_string *descriptions = calloc(count, sizeof *descriptions);
    void **buffers = calloc(count * buffer_count, sizeof *buffers);
    if (descriptions && buffers) {
        void **next = buffers;
        for (size_t member = 0; member < count; member++) {
            const struct part *part = members[member];
            descriptions[member] = part->description;
            for (size_t i = 0; i < part->operand_count; i++)
                *next++ = part->operands[i]->data;
            for (size_t i = 0; i < part->result_count; i++)
                *next++ = part->results[i]->data;
        }
        compute_in_python(count, descriptions, buffers, buffer_count);
    } else {
        executor_halt(PJRT_Error_Code_RESOURCE_EXHAUSTED, "The virtual TPU is out of memory.");
    }
    free(descriptions);
    free(buffers);
}

void exchange(const struct part *const *members, size_t count)
{
    const struct part *first = members[0];
    bool has_kernel = first->kernel != KERNEL_NONE;
    for (size_t i = 1; i < count; i++)
        has_kernel &= members[i]->layout == first->layout;

    if (!has_kernel)
        leave_to_python(members, count);
    else if (first->kernel == KERNEL_CONCATENATE)
        all_gather(members, count);
    else if (first->result_bytes == first->operand_bytes)
        all_reduce(members, count);
    else
        reduce_scatter(members, count);
}
