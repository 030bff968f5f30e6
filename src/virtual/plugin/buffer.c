#include "virtual/plugin/buffer.h"

#include "pjrt/failure.h"
#include "virtual/plugin/event.h"
#include "virtual/plugin/rehearsal.h"

#include <stdlib.h>
#include <string.h>

PJRT_Buffer *buffer_create(uint64_t id, PJRT_Memory *memory, struct array_shape shape,
                           const char *layout, PJRT_Event *ready)
{
    size_t layout_size = strlen(layout) + 1;
    PJRT_Buffer *buffer = malloc(sizeof *buffer + 2 * shape.rank * sizeof(int64_t) + layout_size);
    if (!buffer)
        return NULL;
    *buffer = (PJRT_Buffer){.id = id, .memory = memory, .ready = event_retain(ready)};
    int64_t *sizes = buffer->sizes_then_axis_order;
    for (size_t axis = 0; axis < shape.rank; axis++) {
        sizes[axis] = shape.dims[axis];
        sizes[shape.rank + axis] = (int64_t)(shape.rank - 1 - axis);
    }
    buffer->shape = (struct array_shape){shape.type, shape.rank, sizes};
    buffer->layout = memcpy(sizes + 2 * shape.rank, layout, layout_size);
    return buffer;
}

PJRT_Error *buffer_allocate(PJRT_Memory *memory, struct array_shape shape, const char *layout,
                            PJRT_Event *ready, PJRT_Buffer **buffer)
{
    PJRT_Device *device = memory->device;
    *buffer = buffer_create(link_take_ids(device->link, 1), memory, shape, layout, ready);
    if (!*buffer)
        return failure_out_of_memory();
    PJRT_Error *error = hbm_reserve(&device->hbm, buffer_hbm_bytes(*buffer), 0);
    if (error) {
        buffer_discard(*buffer);
        *buffer = NULL;
        return error;
    }
    rehearsal_hold(*buffer);
    return NULL;
}

void buffer_put_shape(struct buf *frame, const PJRT_Buffer *buffer)
{
    wire_put_u32(frame, buffer->shape.type);
    wire_put_u32(frame, (uint32_t)buffer->shape.rank);
    for (size_t axis = 0; axis < buffer->shape.rank; axis++)
        wire_put_u64(frame, (uint64_t)buffer->shape.dims[axis]);
}

void buffer_discard(PJRT_Buffer *buffer)
{
    if (!buffer)
        return;
    rehearsal_release(buffer);
    event_release(buffer->ready);
    free(buffer->extent);
    free(buffer);
}

int64_t buffer_hbm_bytes(const PJRT_Buffer *buffer)
{
    return buffer->memory->kind == MEMORY_HBM ? array_device_bytes(buffer->shape) : 0;
}

static void free_array(PJRT_Buffer *buffer, int64_t hbm_bytes)
{
    PJRT_Device *device = buffer->memory->device;
    if (atomic_exchange(&buffer->is_deleted, true) || link_is_inherited(device->link))
        return;
    hbm_release(&device->hbm, hbm_bytes);
    rehearsal_release(buffer);
    link_free_handle(device->link, buffer->id, array_host_bytes(buffer->shape));
}

void buffer_donate(PJRT_Buffer *buffer)
{
    free_array(buffer, 0);
}

void buffer_destroy(PJRT_Buffer *buffer)
{
    if (buffer)
        free_array(buffer, buffer_hbm_bytes(buffer));
    buffer_discard(buffer);
}

PJRT_Error *buffer_check_live(const PJRT_Buffer *buffer)
{
    if (!buffer->is_deleted)
        return NULL;
    return failure_create(PJRT_Error_Code_INVALID_ARGUMENT, "Buffer has been deleted or donated.");
}

static PJRT_Error *api_destroy(PJRT_Buffer_Destroy_Args *args)
{
    buffer_destroy(args->buffer);
    return NULL;
}

static PJRT_Error *api_delete(PJRT_Buffer_Delete_Args *args)
{
    free_array(args->buffer, buffer_hbm_bytes(args->buffer));
    return NULL;
}

static PJRT_Error *api_is_deleted(PJRT_Buffer_IsDeleted_Args *args)
{
    args->is_deleted = args->buffer->is_deleted;
    return NULL;
}

static PJRT_Error *api_is_on_cpu(PJRT_Buffer_IsOnCpu_Args *args)
{
    args->is_on_cpu = false;
    return NULL;
}

static PJRT_Error *api_element_type(PJRT_Buffer_ElementType_Args *args)
{
    args->type = args->buffer->shape.type;
    return NULL;
}

static PJRT_Error *api_dimensions(PJRT_Buffer_Dimensions_Args *args)
{
    args->dims = args->buffer->shape.dims;
    args->num_dims = args->buffer->shape.rank;
    return NULL;
}

static PJRT_Error *api_layout(PJRT_Buffer_GetMemoryLayout_Args *args)
{
    size_t rank = args->buffer->shape.rank;
    args->layout.type = PJRT_Buffer_MemoryLayout_Type_Tiled;
    args->layout.tiled = (PJRT_Buffer_MemoryLayout_Tiled){
        .struct_size = sizeof(PJRT_Buffer_MemoryLayout_Tiled),
        .minor_to_major = args->buffer->sizes_then_axis_order + rank,
        .minor_to_major_size = rank,
    };
    return NULL;
}

static PJRT_Error *api_size(PJRT_Buffer_OnDeviceSizeInBytes_Args *args)
{
    args->on_device_size_in_bytes = (size_t)array_device_bytes(args->buffer->shape);
    return NULL;
}

static PJRT_Error *api_device(PJRT_Buffer_Device_Args *args)
{
    args->device = args->buffer->memory->device;
    return NULL;
}

static PJRT_Error *api_memory(PJRT_Buffer_Memory_Args *args)
{
    args->memory = args->buffer->memory;
    return NULL;
}

static PJRT_Error *api_ready_event(PJRT_Buffer_ReadyEvent_Args *args)
{
    if (!args->buffer->is_deleted) {
        args->event = event_retain(args->buffer->ready);
        return NULL;
    }
    args->event = event_create();
    if (!args->event)
        return failure_out_of_memory();
    event_complete(args->event, buffer_check_live(args->buffer));
    return NULL;
}

/* As on a TPU, the address tells buffers apart and cannot be read from the host. */
static PJRT_Error *api_unsafe_pointer(PJRT_Buffer_UnsafePointer_Args *args)
{
    args->buffer_pointer = UINTPTR_MAX / 2 + 1 + (uintptr_t)args->buffer->id * 512;
    return buffer_check_live(args->buffer);
}

void buffer_install(PJRT_Api *api)
{
    api->PJRT_Buffer_Destroy = api_destroy;
    api->PJRT_Buffer_Delete = api_delete;
    api->PJRT_Buffer_IsDeleted = api_is_deleted;
    api->PJRT_Buffer_IsOnCpu = api_is_on_cpu;
    api->PJRT_Buffer_ElementType = api_element_type;
    api->PJRT_Buffer_Dimensions = api_dimensions;
    api->PJRT_Buffer_GetMemoryLayout = api_layout;
    api->PJRT_Buffer_OnDeviceSizeInBytes = api_size;
    api->PJRT_Buffer_Device = api_device;
    api->PJRT_Buffer_Memory = api_memory;
    api->PJRT_Buffer_ReadyEvent = api_ready_event;
    api->PJRT_Buffer_UnsafePointer = api_unsafe_pointer;
}
