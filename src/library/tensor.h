/* An array on each local device. */
#pragma once

#include "library/accelerator.h"
#include "library/shapes.h"

struct slicerun_tensor {
    slicerun_accelerator *accelerator;
    slicerun_shape shape;
    PJRT_Buffer *buffers[]; /* by local device */
};

#define SCOPED_TENSOR SCOPED(tensor_release) slicerun_tensor *

/* One that has no buffers yet, or NULL without memory. */
slicerun_tensor *tensor_allocate(slicerun_accelerator *accelerator, const slicerun_shape *shape);

/* Destroys it, and sets the pointer to NULL. */
void tensor_release(slicerun_tensor **tensor);
