#include "pjrt/array.h"

#include <string.h>

enum { MAX_ELEMENT_BITS = 128 };

int array_element_bits(PJRT_Buffer_Type type)
{
    switch (type) {
    case PJRT_Buffer_Type_TOKEN:
        return 0;
    case PJRT_Buffer_Type_S2:
    case PJRT_Buffer_Type_U2:
        return 2;
    case PJRT_Buffer_Type_S4:
    case PJRT_Buffer_Type_U4:
    case PJRT_Buffer_Type_F4E2M1FN:
        return 4;
    case PJRT_Buffer_Type_PRED:
    case PJRT_Buffer_Type_S8:
    case PJRT_Buffer_Type_U8:
    case PJRT_Buffer_Type_F8E5M2:
    case PJRT_Buffer_Type_F8E4M3FN:
    case PJRT_Buffer_Type_F8E4M3B11FNUZ:
    case PJRT_Buffer_Type_F8E5M2FNUZ:
    case PJRT_Buffer_Type_F8E4M3FNUZ:
    case PJRT_Buffer_Type_F8E4M3:
    case PJRT_Buffer_Type_F8E3M4:
    case PJRT_Buffer_Type_F8E8M0FNU:
        return 8;
    case PJRT_Buffer_Type_S16:
    case PJRT_Buffer_Type_U16:
    case PJRT_Buffer_Type_F16:
    case PJRT_Buffer_Type_BF16:
        return 16;
    case PJRT_Buffer_Type_S32:
    case PJRT_Buffer_Type_U32:
    case PJRT_Buffer_Type_F32:
        return 32;
    case PJRT_Buffer_Type_S64:
    case PJRT_Buffer_Type_U64:
    case PJRT_Buffer_Type_F64:
    case PJRT_Buffer_Type_C64:
        return 64;
    case PJRT_Buffer_Type_C128:
        return MAX_ELEMENT_BITS;
    }
    return -1;
}

static size_t element_bytes(PJRT_Buffer_Type type)
{
    return (size_t)(array_element_bits(type) + 7) / 8;
}

static int64_t element_count(struct array_shape shape)
{
    int64_t count = 1;
    for (size_t axis = 0; axis < shape.rank; axis++)
        count *= shape.dims[axis];
    return count;
}

bool array_is_valid(struct array_shape shape)
{
    if (shape.rank > ARRAY_MAX_RANK || array_element_bits(shape.type) < 0)
        return false;
    int64_t bits = MAX_ELEMENT_BITS;
    for (size_t axis = 0; axis < shape.rank; axis++) {
        int64_t size = shape.dims[axis];
        if (size < 0 || __builtin_mul_overflow(bits, size ? size : 1, &bits))
            return false;
    }
    return true;
}

size_t array_host_bytes(struct array_shape shape)
{
    return (size_t)element_count(shape) * element_bytes(shape.type);
}

int64_t array_device_bytes(struct array_shape shape)
{
    return (element_count(shape) * array_element_bits(shape.type) + 7) / 8;
}

/* The bits of 1 in the low bytes of an element. */
static uint64_t bits_of_one(PJRT_Buffer_Type type)
{
    static const uint64_t FLOATS[] = {
        [PJRT_Buffer_Type_F16] = 0x3c00,
        [PJRT_Buffer_Type_BF16] = 0x3f80,
        [PJRT_Buffer_Type_F32] = 0x3f800000,
        [PJRT_Buffer_Type_C64] = 0x3f800000,
        [PJRT_Buffer_Type_F64] = 0x3ff0000000000000,
        [PJRT_Buffer_Type_C128] = 0x3ff0000000000000,
        [PJRT_Buffer_Type_F8E5M2] = 0x3c,
        [PJRT_Buffer_Type_F8E4M3FN] = 0x38,
        [PJRT_Buffer_Type_F8E4M3B11FNUZ] = 0x58,
        [PJRT_Buffer_Type_F8E5M2FNUZ] = 0x40,
        [PJRT_Buffer_Type_F8E4M3FNUZ] = 0x40,
        [PJRT_Buffer_Type_F8E4M3] = 0x38,
        [PJRT_Buffer_Type_F8E3M4] = 0x30,
        [PJRT_Buffer_Type_F8E8M0FNU] = 0x7f,
        [PJRT_Buffer_Type_F4E2M1FN] = 0x2,
    };
    return (size_t)type < sizeof FLOATS / sizeof *FLOATS && FLOATS[type] ? FLOATS[type] : 1;
}

void array_fill_with_ones(struct array_shape shape, char *data)
{
    uint64_t one = bits_of_one(shape.type);
    size_t size = array_host_bytes(shape);
    size_t filled = size ? element_bytes(shape.type) : 0;
    for (size_t i = 0; i < filled; i++, one >>= 8)
        data[i] = (char)one;
    for (; filled < size; filled *= 2)
        memcpy(data + filled, data, filled < size - filled ? filled : size - filled);
}

void array_row_major_strides(struct array_shape shape, int64_t *strides)
{
    int64_t stride = (int64_t)element_bytes(shape.type);
    for (size_t axis = shape.rank; axis-- > 0;) {
        strides[axis] = stride;
        stride *= shape.dims[axis];
    }
}

bool array_is_row_major(struct array_shape shape, const int64_t *strides)
{
    int64_t dense[ARRAY_MAX_RANK];
    array_row_major_strides(shape, dense);
    for (size_t axis = 0; axis < shape.rank; axis++) {
        if (shape.dims[axis] > 1 && strides[axis] != dense[axis])
            return element_count(shape) == 0;
    }
    return true;
}

bool array_layout_strides(struct array_shape shape, const PJRT_Buffer_MemoryLayout *layout,
                          int64_t *strides)
{
    if (layout->type != PJRT_Buffer_MemoryLayout_Type_Tiled || layout->tiled.num_tiles > 0 ||
        layout->tiled.minor_to_major_size != shape.rank)
        return false;
    bool is_placed[ARRAY_MAX_RANK] = {false};
    int64_t stride = (int64_t)element_bytes(shape.type);
    for (size_t i = 0; i < shape.rank; i++) {
        size_t axis = (size_t)layout->tiled.minor_to_major[i];
        if (axis >= shape.rank || is_placed[axis])
            return false;
        is_placed[axis] = true;
        strides[axis] = stride;
        stride *= shape.dims[axis];
    }
    return true;
}

void array_copy(struct array_shape shape, char *to, const int64_t *to_strides, const char *from,
                const int64_t *from_strides)
{
    if (element_count(shape) == 0)
        return;

    /* Inner axes that are dense on both sides are copied as one run. */
    int64_t run = (int64_t)element_bytes(shape.type);
    size_t rank = shape.rank;
    while (rank > 0 && to_strides[rank - 1] == run && from_strides[rank - 1] == run)
        run *= shape.dims[--rank];

    int64_t index[ARRAY_MAX_RANK] = {0};
    int64_t to_offset = 0;
    int64_t from_offset = 0;
    for (;;) {
        memcpy(to + to_offset, from + from_offset, (size_t)run);
        size_t axis = rank;
        for (; axis > 0 && ++index[axis - 1] == shape.dims[axis - 1]; axis--) {
            index[axis - 1] = 0;
            to_offset -= to_strides[axis - 1] * (shape.dims[axis - 1] - 1);
            from_offset -= from_strides[axis - 1] * (shape.dims[axis - 1] - 1);
        }
        if (axis == 0)
            return;
        to_offset += to_strides[axis - 1];
        from_offset += from_strides[axis - 1];
    }
}
