/* PJRT's extension for moving arrays between processes. They pass inside the executor. */
#include "virtual/plugin/table.h"

#include "base/compiler.h"
#include "pjrt/failure.h"
#include "virtual/plugin/buffer.h"
#include "virtual/plugin/event.h"
#include "wire/tpu_protocol.h"

/* These are laid out as in XLA's pjrt_c_api_cross_host_transfers_extension.h, which is C++. */
struct send_args {
    size_t struct_size;
    void *extension_start;
    PJRT_Client *client;
    size_t count;
    PJRT_Buffer **buffers;
    const int32_t *targets;
    const int64_t *keys;
    PJRT_Event **events;
};

struct receive_args {
    size_t struct_size;
    void *extension_start;
    PJRT_Client *client;
    size_t count;
    const size_t *ranks;
    const int64_t **sizes;
    const PJRT_Buffer_Type *types;
    void *layouts;
    PJRT_Device *device;
    const int32_t *sources;
    const int64_t *keys;
    PJRT_Buffer **buffers;
};

struct cross_host_extension {
    PJRT_Extension_Base base;
    PJRT_Error *(*receive_by_descriptor)(void *args);
    void (*send_by_descriptor)(void *args);
    PJRT_Error *(*receive)(struct receive_args *args);
    PJRT_Error *(*send)(struct send_args *args);
};

static void put_route(struct buf *frame, int source, int target, int64_t key)
{
    wire_put_u32(frame, (uint32_t)source);
    wire_put_u32(frame, (uint32_t)target);
    wire_put_u64(frame, (uint64_t)key);
}

static PJRT_Error *send_one(struct send_args *args, size_t index)
{
    const PJRT_Buffer *buffer = args->buffers[index];
    struct request *request = link_new_request(args->client->link, sizeof *request);
    if (!request)
        return failure_out_of_memory();

    SCOPED_BUF frame = {0};
    size_t start = wire_begin(&frame, TPU_SEND);
    wire_put_u64(&frame, request->id);
    wire_put_u64(&frame, buffer->id);
    put_route(&frame, buffer->memory->device->description.id, args->targets[index],
              args->keys[index]);
    wire_end(&frame, start);
    args->events[index] = link_request(args->client->link, request, &frame);
    return NULL;
}

static PJRT_Error *api_send(struct send_args *args)
{
    for (size_t i = 0; i < args->count; i++) {
        PJRT_Error *error = buffer_check_live(args->buffers[i]);
        if (!error)
            error = send_one(args, i);
        if (error) {
            while (i > 0)
                event_release(args->events[--i]);
            return error;
        }
    }
    return NULL;
}

static PJRT_Error *receive_one(struct receive_args *args, size_t index)
{
    struct array_shape shape = {args->types[index], args->ranks[index], args->sizes[index]};
    if (!array_is_valid(shape)) {
        return failure_create(PJRT_Error_Code_INVALID_ARGUMENT,
                              "The virtual TPU has no array of this element type and shape.");
    }
    struct request *request = link_new_request(args->client->link, sizeof *request);
    if (!request)
        return failure_out_of_memory();
    PJRT_Buffer *buffer;
    PJRT_Error *error =
        buffer_allocate(&args->device->memories[MEMORY_HBM], shape, "", request->done, &buffer);
    if (!buffer) {
        link_discard_request(request);
        return error;
    }

    SCOPED_BUF frame = {0};
    size_t start = wire_begin(&frame, TPU_RECEIVE);
    wire_put_u64(&frame, request->id);
    wire_put_u64(&frame, buffer->id);
    put_route(&frame, args->sources[index], args->device->description.id, args->keys[index]);
    buffer_put_shape(&frame, buffer);
    wire_end(&frame, start);
    event_release(link_request(args->client->link, request, &frame));
    args->buffers[index] = buffer;
    return NULL;
}

static PJRT_Error *api_receive(struct receive_args *args)
{
    PJRT_Error *error = device_check_local(args->device);
    for (size_t i = 0; !error && i < args->count; i++) {
        error = receive_one(args, i);
        for (size_t earlier = 0; error && earlier < i; earlier++)
            buffer_destroy(args->buffers[earlier]);
    }
    return error;
}

static PJRT_Error *refuse_descriptors(UNUSED void *args)
{
    return failure_create(PJRT_Error_Code_UNIMPLEMENTED,
                          "The virtual TPU does not implement MakeCrossHostReceiveBuffers, with "
                          "which an older JAX moves arrays between hosts.");
}

/* It waits for a descriptor, which the receiver has been refused. */
static void await_descriptor(UNUSED void *args)
{
}

void cross_host_install(PJRT_Api *api)
{
    static struct cross_host_extension extension = {
        .base = {.struct_size = sizeof extension, .type = PJRT_Extension_Type_CrossHostTransfers},
        .receive_by_descriptor = refuse_descriptors,
        .send_by_descriptor = await_descriptor,
        .receive = api_receive,
        .send = api_send,
    };
    table_add_extension(api, &extension.base);
}
