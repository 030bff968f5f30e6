/* The arithmetic of a collective whose members have all come. */
#pragma once

#include "virtual/executor/ffi.h"

/* python/slicerun/_executor/collectives.py has the same numbers. */
enum kernel {
    KERNEL_NONE = 0,
    KERNEL_CONCATENATE = 1,
    KERNEL_SUM_F32 = 2,
    KERNEL_SUM_F64 = 3,
    KERNEL_SUM_U32 = 4,
    KERNEL_SUM_U64 = 5,
};

/* One member's side of one exchange. */
struct part {
    uint64_t key;    /* equal among members that agree on the collective */
    uint64_t layout; /* equal among those that also store its arrays alike */
    enum kernel kernel;
    size_t rows; /* a kernel joins or splits each of these, which lie one after another */
    size_t operand_bytes;
    size_t result_bytes;
    size_t operand_count;
    size_t result_count;
    struct ffi_buffer **operands;
    struct ffi_buffer **results;
    struct ffi_string description; /* for Python */
};

/* Fills every member's results. */
void exchange(const struct part *const *members, size_t count);
