/* Moves arrays to, from and between devices. The executor sees only row-major arrays. */
#include "virtual/plugin/table.h"

#include "pjrt/failure.h"
#include "virtual/plugin/buffer.h"
#include "virtual/plugin/event.h"
#include "virtual/plugin/rehearsal.h"
#include "wire/tpu_protocol.h"

#include <stdlib.h>

static PJRT_Error *invalid(const char *message)
{
    return failure_create(PJRT_Error_Code_INVALID_ARGUMENT, "%s", message);
}

static PJRT_Error *write_dense(const PJRT_Buffer *buffer, const void *data)
{
    const PJRT_Device *device = buffer->memory->device;
    size_t size = rehearsal_omits(device, buffer->shape) ? 0 : array_host_bytes(buffer->shape);
    rehearsal_note_write(buffer);
    SCOPED_BUF frame = {0};
    size_t start = wire_begin(&frame, TPU_WRITE);
    wire_put_u64(&frame, buffer->id);
    wire_put_u32(&frame, (uint32_t)device->description.id);
    buffer_put_shape(&frame, buffer);
    wire_put_u64(&frame, size);
    wire_end(&frame, start);
    return link_send(device->link, &frame, data, size);
}

static PJRT_Error *write_strided(const PJRT_Buffer *buffer, const void *data,
                                 const int64_t *strides)
{
    if (!strides || array_is_row_major(buffer->shape, strides) ||
        rehearsal_omits(buffer->memory->device, buffer->shape))
        return write_dense(buffer, data);

    char *dense = malloc(array_host_bytes(buffer->shape));
    if (!dense)
        return failure_out_of_memory();
    int64_t dense_strides[ARRAY_MAX_RANK];
    array_row_major_strides(buffer->shape, dense_strides);
    array_copy(buffer->shape, dense, dense_strides, data, strides);
    PJRT_Error *error = write_dense(buffer, dense);
    free(dense);
    return error;
}

/* The bytes have been copied on return, and the stream keeps their order, so nothing waits. */
static PJRT_Error *api_from_host(PJRT_Client_BufferFromHostBuffer_Args *args)
{
    struct array_shape shape = {args->type, args->num_dims, args->dims};
    if (!array_is_valid(shape) || (args->num_byte_strides && args->num_byte_strides != shape.rank))
        return invalid("The virtual TPU has no array of this element type, shape and strides.");
    if (!args->memory && !args->device)
        return invalid("A buffer needs a device or a memory.");
    PJRT_Memory *memory = args->memory ? args->memory : &args->device->memories[MEMORY_HBM];
    PJRT_Error *error = device_check_local(memory->device);
    if (error)
        return error;

    PJRT_Event *ready = event_create_ready();
    if (!ready)
        return failure_out_of_memory();
    PJRT_Buffer *buffer;
    error = buffer_allocate(memory, shape, "", ready, &buffer);
    if (buffer)
        error =
            write_strided(buffer, args->data, args->num_byte_strides ? args->byte_strides : NULL);
    if (error) {
        buffer_destroy(buffer);
        event_release(ready);
        return error;
    }
    args->buffer = buffer;
    args->done_with_host_buffer = ready;
    return NULL;
}

struct read {
    struct request request;
    const PJRT_Device *device;
    char *destination;
    struct array_shape shape;
    int64_t sizes[ARRAY_MAX_RANK]; /* a copy, since the buffer may be gone before the data comes */
    int64_t strides[ARRAY_MAX_RANK];
};

static bool receive_array(struct request *request, struct link *link, struct frame *frame)
{
    struct read *read = (struct read *)request;
    size_t size = array_host_bytes(read->shape);
    uint64_t sent = frame_u64(frame);
    rehearsal_note_read(read->device, size, frame->type == TPU_DONE);
    if (frame->type == TPU_STAND_IN && sent == 0) {
        array_fill_with_ones(read->shape, read->destination);
        return true;
    }
    if (sent != size)
        return false;
    if (array_is_row_major(read->shape, read->strides))
        return link_read_data(link, read->destination, size);

    char *dense = malloc(size);
    bool is_read = dense && link_read_data(link, dense, size);
    if (is_read) {
        int64_t dense_strides[ARRAY_MAX_RANK];
        array_row_major_strides(read->shape, dense_strides);
        array_copy(read->shape, read->destination, read->strides, dense, dense_strides);
    }
    free(dense);
    return is_read;
}

static PJRT_Error *prepare_read(struct read *read, const PJRT_Buffer_ToHostBuffer_Args *args)
{
    struct array_shape shape = args->src->shape;
    for (size_t axis = 0; axis < shape.rank; axis++)
        read->sizes[axis] = shape.dims[axis];
    read->shape = (struct array_shape){shape.type, shape.rank, read->sizes};
    read->device = args->src->memory->device;
    read->destination = args->dst;
    read->request.receive = receive_array;

    if (args->dst_size < array_host_bytes(shape))
        return invalid("The host buffer is smaller than the array.");
    if (!args->host_layout)
        array_row_major_strides(shape, read->strides);
    else if (!array_layout_strides(shape, args->host_layout, read->strides))
        return invalid("The virtual TPU copies to the host only in an untiled layout.");
    return buffer_check_live(args->src);
}

static PJRT_Error *api_to_host(PJRT_Buffer_ToHostBuffer_Args *args)
{
    size_t size = array_host_bytes(args->src->shape);
    if (!args->dst) {
        args->dst_size = size;
        args->event = event_create_ready();
        return args->event ? NULL : failure_out_of_memory();
    }

    struct link *link = args->src->memory->device->link;
    struct read *read = link_new_request(link, sizeof *read);
    if (!read)
        return failure_out_of_memory();
    PJRT_Error *error = prepare_read(read, args);
    if (error) {
        link_discard_request(&read->request);
        return error;
    }
    SCOPED_BUF frame = {0};
    size_t start = wire_begin(&frame, TPU_READ);
    wire_put_u64(&frame, read->request.id);
    wire_put_u64(&frame, args->src->id);
    wire_end(&frame, start);
    args->event = link_request(link, &read->request, &frame);
    return NULL;
}

static PJRT_Error *copy(const PJRT_Buffer *source, PJRT_Memory *memory, PJRT_Buffer **result)
{
    PJRT_Error *error = buffer_check_live(source);
    if (!error)
        error = device_check_local(memory->device);
    if (error)
        return error;

    struct link *link = memory->device->link;
    struct request *request = link_new_request(link, sizeof *request);
    if (!request)
        return failure_out_of_memory();
    error = buffer_allocate(memory, source->shape, source->layout, request->done, result);
    if (!*result) {
        link_discard_request(request);
        return error;
    }
    (*result)->dynamic_axes = source->dynamic_axes;
    (*result)->origin = source->origin;
    SCOPED_BUF frame = {0};
    size_t start = wire_begin(&frame, TPU_COPY);
    wire_put_u64(&frame, request->id);
    wire_put_u64(&frame, (*result)->id);
    wire_put_u32(&frame, (uint32_t)memory->device->description.id);
    wire_put_u64(&frame, source->id);
    wire_end(&frame, start);
    event_release(link_request(link, request, &frame));
    return NULL;
}

static PJRT_Error *api_copy_to_memory(PJRT_Buffer_CopyToMemory_Args *args)
{
    return copy(args->buffer, args->dst_memory, &args->dst_buffer);
}

static PJRT_Error *api_copy_to_device(PJRT_Buffer_CopyToDevice_Args *args)
{
    return copy(args->buffer, &args->dst_device->memories[MEMORY_HBM], &args->dst_buffer);
}

void transfer_install(PJRT_Api *api)
{
    api->PJRT_Client_BufferFromHostBuffer = api_from_host;
    api->PJRT_Buffer_ToHostBuffer = api_to_host;
    api->PJRT_Buffer_CopyToMemory = api_copy_to_memory;
    api->PJRT_Buffer_CopyToDevice = api_copy_to_device;
}
