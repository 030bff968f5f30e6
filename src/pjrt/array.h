/* The sizes and memory layouts of PJRT arrays. */
#pragma once

#include "pjrt/abi.h"

enum { ARRAY_MAX_RANK = 64 };

/* A view; it does not own `dims`. */
struct array_shape {
    PJRT_Buffer_Type type;
    size_t rank;
    const int64_t *dims;
};

/* False for an unknown type, a negative size, too many axes or an overflowing volume. The other
 * functions take only valid shapes. */
bool array_is_valid(struct array_shape shape);

/* On a device. -1 for an unknown type. */
int array_element_bits(PJRT_Buffer_Type type);

/* On the host every element has at least a byte; on a device small ones are packed. */
size_t array_host_bytes(struct array_shape shape);
int64_t array_device_bytes(struct array_shape shape);

void array_fill_with_ones(struct array_shape shape, char *data);

void array_row_major_strides(struct array_shape shape, int64_t *strides);
bool array_is_row_major(struct array_shape shape, const int64_t *strides);

/* The byte strides that a layout stands for. False if it is tiled or does not fit the shape. */
bool array_layout_strides(struct array_shape shape, const PJRT_Buffer_MemoryLayout *layout,
                          int64_t *strides);

void array_copy(struct array_shape shape, char *to, const int64_t *to_strides, const char *from,
                const int64_t *from_strides);
