#include "library/tensor.h"

#include <stdlib.h>

slicerun_tensor *tensor_allocate(slicerun_accelerator *accelerator, const slicerun_shape *shape)
{
    slicerun_tensor *tensor =
        calloc(1, sizeof *tensor + (size_t)accelerator->local_count * sizeof(PJRT_Buffer *));
    if (tensor) {
        tensor->accelerator = accelerator_retain(accelerator);
        tensor->shape = *shape;
    }
    return tensor;
}

void slicerun_tensor_destroy(slicerun_tensor *tensor)
{
    if (!tensor)
        return;
    for (int i = 0; i < tensor->accelerator->local_count; i++) {
        PJRT_Buffer_Destroy_Args args = {.buffer = tensor->buffers[i]};
        if (args.buffer)
            slicerun_error_destroy(CALL(tensor->accelerator, Buffer_Destroy, &args));
    }
    slicerun_accelerator_destroy(tensor->accelerator);
    free(tensor);
}

void tensor_release(slicerun_tensor **tensor)
{
    slicerun_tensor_destroy(*tensor);
    *tensor = NULL;
}

static slicerun_error *send(slicerun_tensor *tensor, int device, const void *data)
{
    const slicerun_accelerator *accelerator = tensor->accelerator;
    PJRT_Client_BufferFromHostBuffer_Args args = {
        .client = accelerator->client,
        .data = data,
        .type = dtype_of(tensor->shape.dtype)->pjrt,
        .dims = tensor->shape.sizes,
        .num_dims = (size_t)tensor->shape.axes,
        .host_buffer_semantics = PJRT_HostBufferSemantics_kImmutableOnlyDuringCall,
        .device = accelerator->local[device].handle};
    TRY(CALL(accelerator, Client_BufferFromHostBuffer, &args));
    tensor->buffers[device] = args.buffer;
    accelerator_drop_event(accelerator, args.done_with_host_buffer);
    return NULL;
}

slicerun_error *slicerun_tensor_create(slicerun_accelerator *accelerator,
                                       const slicerun_shape *shape, const void *data, size_t size,
                                       slicerun_tensor **tensor)
{
    REQUIRE(tensor);
    *tensor = NULL;
    REQUIRE(accelerator);
    REQUIRE(shape);
    if (size == 0)
        data = "";
    REQUIRE(data);
    TRY(shapes_check(shape));
    size_t bytes = slicerun_shape_bytes(shape);
    if (size != bytes && size != bytes * (size_t)accelerator->local_count) {
        return errors_invalid("a %s takes %zu bytes, and this process has %d device(s), but the "
                              "data has %zu bytes",
                              shapes_text(shape).text, bytes, accelerator->local_count, size);
    }
    SCOPED_TENSOR made = tensor_allocate(accelerator, shape);
    if (!made)
        return errors_no_memory();
    size_t stride = size == bytes ? 0 : bytes;
    for (int i = 0; i < accelerator->local_count; i++)
        TRY(send(made, i, (const char *)data + (size_t)i * stride));
    *tensor = made;
    made = NULL;
    return NULL;
}

const slicerun_shape *slicerun_tensor_shape(const slicerun_tensor *tensor)
{
    return tensor ? &tensor->shape : NULL;
}

slicerun_error *slicerun_tensor_read(const slicerun_tensor *tensor, int local_device, void *data,
                                     size_t size)
{
    REQUIRE(tensor);
    char nothing; /* a plugin takes a NULL destination for a question about the size */
    if (size == 0)
        data = &nothing;
    REQUIRE(data);
    const slicerun_accelerator *accelerator = tensor->accelerator;
    if (!slicerun_local_device(accelerator, local_device)) {
        return errors_invalid("this process has %d device(s), and so none numbered %d",
                              accelerator->local_count, local_device);
    }
    if (size != slicerun_shape_bytes(&tensor->shape)) {
        return errors_invalid("a %s takes %zu bytes, not %zu", shapes_text(&tensor->shape).text,
                              slicerun_shape_bytes(&tensor->shape), size);
    }
    /* Left to itself, a plugin would keep the device's order of axes. */
    int64_t order[SLICERUN_MAX_AXES];
    for (int axis = 0; axis < tensor->shape.axes; axis++)
        order[axis] = tensor->shape.axes - 1 - axis;
    PJRT_Buffer_MemoryLayout layout = {.struct_size = sizeof layout,
                                       .tiled = {.struct_size = sizeof layout.tiled,
                                                 .minor_to_major = order,
                                                 .minor_to_major_size = (size_t)tensor->shape.axes},
                                       .type = PJRT_Buffer_MemoryLayout_Type_Tiled};
    PJRT_Buffer_ToHostBuffer_Args args = {.src = tensor->buffers[local_device],
                                          .host_layout = &layout,
                                          .dst = data,
                                          .dst_size = size};
    TRY(CALL(accelerator, Buffer_ToHostBuffer, &args));
    return accelerator_await(accelerator, args.event);
}

slicerun_error *slicerun_tensor_wait(const slicerun_tensor *tensor)
{
    REQUIRE(tensor);
    for (int i = 0; i < tensor->accelerator->local_count; i++) {
        PJRT_Buffer_ReadyEvent_Args args = {.buffer = tensor->buffers[i]};
        TRY(CALL(tensor->accelerator, Buffer_ReadyEvent, &args));
        TRY(accelerator_await(tensor->accelerator, args.event));
    }
    return NULL;
}
