#include "library/shapes.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define MAX_BYTES (INT64_C(1) << 48)
#define ROW(dtype) ((dtype) - SLICERUN_F32)

static const struct dtype DTYPES[] = {
    [ROW(SLICERUN_F32)] = {"f32", "F32", 4, PJRT_Buffer_Type_F32, 11, true},
    [ROW(SLICERUN_BF16)] = {"bf16", "BF16", 2, PJRT_Buffer_Type_BF16, 16, true},
    [ROW(SLICERUN_F16)] = {"f16", "F16", 2, PJRT_Buffer_Type_F16, 10, true},
    [ROW(SLICERUN_F64)] = {"f64", "F64", 8, PJRT_Buffer_Type_F64, 12, true},
    [ROW(SLICERUN_I8)] = {"i8", "I8", 1, PJRT_Buffer_Type_S8, 2, false},
    [ROW(SLICERUN_I16)] = {"i16", "I16", 2, PJRT_Buffer_Type_S16, 3, false},
    [ROW(SLICERUN_I32)] = {"i32", "I32", 4, PJRT_Buffer_Type_S32, 4, false},
    [ROW(SLICERUN_I64)] = {"i64", "I64", 8, PJRT_Buffer_Type_S64, 5, false},
    [ROW(SLICERUN_U8)] = {"ui8", "U8", 1, PJRT_Buffer_Type_U8, 6, false},
    [ROW(SLICERUN_U16)] = {"ui16", "U16", 2, PJRT_Buffer_Type_U16, 7, false},
    [ROW(SLICERUN_U32)] = {"ui32", "U32", 4, PJRT_Buffer_Type_U32, 8, false},
    [ROW(SLICERUN_U64)] = {"ui64", "U64", 8, PJRT_Buffer_Type_U64, 9, false},
    [ROW(SLICERUN_BOOL)] = {"i1", "BOOL", 1, PJRT_Buffer_Type_PRED, 1, false},
};

const struct dtype *dtype_of(slicerun_dtype dtype)
{
    return dtype >= SLICERUN_F32 && dtype <= SLICERUN_BOOL ? &DTYPES[ROW(dtype)] : NULL;
}

bool dtype_by_xla(uint64_t xla, slicerun_dtype *dtype)
{
    for (slicerun_dtype each = SLICERUN_F32; each <= SLICERUN_BOOL; each++) {
        if ((uint64_t)DTYPES[ROW(each)].xla == xla) {
            *dtype = each;
            return true;
        }
    }
    return false;
}

static const char *fault_of(const slicerun_shape *shape)
{
    if (!dtype_of(shape->dtype))
        return "has no known dtype";
    if (shape->axes < 0 || shape->axes > SLICERUN_MAX_AXES)
        return "must have 0 to 8 axes";
    int64_t bytes = (int64_t)dtype_of(shape->dtype)->bytes;
    for (int axis = 0; axis < shape->axes; axis++) {
        int64_t size = shape->sizes[axis];
        if (size < 0)
            return "has a negative size";
        if (__builtin_mul_overflow(bytes, size ? size : 1, &bytes) || bytes > MAX_BYTES)
            return "is too large for any device";
    }
    return NULL;
}

slicerun_error *shapes_check(const slicerun_shape *shape)
{
    const char *fault = fault_of(shape);
    return fault ? errors_invalid("the shape %s", fault) : NULL;
}

bool shapes_equal(const slicerun_shape *a, const slicerun_shape *b)
{
    return a->dtype == b->dtype && a->axes == b->axes &&
           memcmp(a->sizes, b->sizes, (size_t)a->axes * sizeof *a->sizes) == 0;
}

int64_t shapes_elements(const slicerun_shape *shape)
{
    int64_t elements = 1;
    for (int axis = 0; axis < shape->axes; axis++)
        elements *= shape->sizes[axis];
    return elements;
}

size_t slicerun_shape_bytes(const slicerun_shape *shape)
{
    if (!shape || fault_of(shape))
        return 0;
    return (size_t)shapes_elements(shape) * DTYPES[ROW(shape->dtype)].bytes;
}

struct shape_text shapes_text(const slicerun_shape *shape)
{
    struct shape_text out = {"tensor<"};
    size_t size = strlen(out.text);
    for (int axis = 0; axis < shape->axes; axis++)
        size += (size_t)snprintf(out.text + size, sizeof out.text - size, "%" PRId64 "x",
                                 shape->sizes[axis]);
    snprintf(out.text + size, sizeof out.text - size, "%s>", DTYPES[ROW(shape->dtype)].mlir);
    return out;
}
