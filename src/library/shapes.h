/* Element types and shapes, in the spellings of PJRT, XLA, MLIR and safetensors. */
#pragma once

#include "library/errors.h"
#include "pjrt/abi.h"

struct dtype {
    const char *mlir;
    const char *safetensors;
    size_t bytes;
    PJRT_Buffer_Type pjrt;
    int xla; /* its PrimitiveType */
    bool is_float;
};

/* NULL if there is no such. */
const struct dtype *dtype_of(slicerun_dtype dtype);
bool dtype_by_xla(uint64_t xla, slicerun_dtype *dtype);

slicerun_error *shapes_check(const slicerun_shape *shape);

/* The rest take only shapes that have passed that check. */
bool shapes_equal(const slicerun_shape *a, const slicerun_shape *b);
int64_t shapes_elements(const slicerun_shape *shape);

struct shape_text {
    char text[200];
};

/* "tensor<8x64xf32>", for programs and for messages. */
struct shape_text shapes_text(const slicerun_shape *shape);
