#include "virtual/plugin/host_call.h"

#include "pjrt/failure.h"
#include "virtual/plugin/event.h"
#include "wire/tpu_protocol.h"

#include <stdlib.h>
#include <string.h>

/* A call in either direction. For a receive it is also the stream that the framework fills. */
struct PJRT_CopyToDeviceStream {
    struct task task;
    PJRT_Device *device;
    PJRT_SendCallbackInfo send;
    PJRT_RecvCallbackInfo recv;
    char *data;
    size_t size;
    size_t filled;
    bool is_answered;
};

bool host_callbacks_copy(struct host_callbacks *callbacks, const PJRT_ExecuteOptions *options,
                         size_t device_index)
{
    *callbacks = (struct host_callbacks){0};
    if (!options || options->num_send_ops + options->num_recv_ops == 0)
        return true;
    callbacks->sends = calloc(options->num_send_ops + 1, sizeof *callbacks->sends);
    callbacks->recvs = calloc(options->num_recv_ops + 1, sizeof *callbacks->recvs);
    if (!callbacks->sends || !callbacks->recvs)
        return false;
    for (size_t i = 0; i < options->num_send_ops; i++)
        callbacks->sends[callbacks->send_count++] = options->send_callbacks[device_index][i];
    for (size_t i = 0; i < options->num_recv_ops; i++)
        callbacks->recvs[callbacks->recv_count++] = options->recv_callbacks[device_index][i];
    return true;
}

void host_callbacks_free(struct host_callbacks *callbacks)
{
    free(callbacks->sends);
    free(callbacks->recvs);
}

static void answer(PJRT_CopyToDeviceStream *call, const char *problem, size_t size)
{
    SCOPED_BUF frame = {0};
    size_t start = wire_begin(&frame, TPU_HOST_DATA);
    wire_put_u32(&frame, (uint32_t)call->device->description.id);
    wire_put_string(&frame, problem);
    wire_put_u64(&frame, size);
    wire_end(&frame, start);
    call->is_answered = true;
    failure_destroy(link_send(call->device->link, &frame, call->data, size));
}

static void destroy_call(PJRT_CopyToDeviceStream *call)
{
    if (!call->is_answered)
        answer(call, "the host did not answer the program's callback", 0);
    free(call->data);
    free(call);
}

static PJRT_Error *create_callback_error(PJRT_Error_Code code, const char *message, size_t size)
{
    return failure_create(code, "%.*s", (int)size, message);
}

static void free_chunk(void *data, UNUSED void *context)
{
    free(data);
}

static void run_call(struct task *task)
{
    PJRT_CopyToDeviceStream *call = (PJRT_CopyToDeviceStream *)task;
    if (call->recv.recv_callback) {
        call->recv.recv_callback(call, call->recv.user_arg); /* which destroys the stream */
        return;
    }
    if (call->send.send_callback) {
        PJRT_Chunk chunk = {.data = call->data, .size = call->size, .deleter = free_chunk};
        call->data = NULL;
        PJRT_CallbackError create_error = create_callback_error;
        PJRT_Error *error =
            call->send.send_callback(&chunk, &create_error, call->size, true, call->send.user_arg);
        answer(call, error ? failure_message(error) : "", 0);
        failure_destroy(error);
    }
    destroy_call(call);
}

bool host_call_receive(const struct host_callbacks *callbacks, PJRT_Device *device,
                       struct frame *frame)
{
    bool is_send = frame->type == TPU_HOST_SEND;
    int64_t channel = (int64_t)frame_u64(frame);
    size_t size = frame_u64(frame);
    PJRT_CopyToDeviceStream *call = malloc(sizeof *call);
    char *data = malloc(size + 1);
    if (!call || !data || (is_send && !link_read_data(device->link, data, size))) {
        free(call);
        free(data);
        return false;
    }
    *call = (PJRT_CopyToDeviceStream){
        .task.run = run_call, .device = device, .data = data, .size = size};
    for (size_t i = 0; is_send && i < callbacks->send_count; i++) {
        if (callbacks->sends[i].channel_id == channel)
            call->send = callbacks->sends[i];
    }
    for (size_t i = 0; !is_send && i < callbacks->recv_count; i++) {
        if (callbacks->recvs[i].channel_id == channel)
            call->recv = callbacks->recvs[i];
    }
    link_post_host_call(device->link, &call->task);
    return true;
}

static PJRT_Error *api_add_chunk(PJRT_CopyToDeviceStream_AddChunk_Args *args)
{
    PJRT_CopyToDeviceStream *call = args->stream;
    const PJRT_Chunk *chunk = args->chunk;
    bool fits = !call->is_answered && chunk->size <= call->size - call->filled;
    if (fits && chunk->size > 0) {
        memcpy(call->data + call->filled, chunk->data, chunk->size);
        call->filled += chunk->size;
    }
    if (chunk->deleter)
        chunk->deleter(chunk->data, chunk->deleter_arg);
    if (!fits) {
        return failure_create(PJRT_Error_Code_INVALID_ARGUMENT,
                              "The host sent more than the %zu bytes that the program expects.",
                              call->size);
    }
    if (call->filled == call->size)
        answer(call, "", call->size);
    args->transfer_complete = event_create_ready();
    return args->transfer_complete ? NULL : failure_out_of_memory();
}

static PJRT_Error *api_destroy(PJRT_CopyToDeviceStream_Destroy_Args *args)
{
    destroy_call(args->stream);
    return NULL;
}

static PJRT_Error *api_total_bytes(PJRT_CopyToDeviceStream_TotalBytes_Args *args)
{
    args->total_bytes = (int64_t)args->stream->size;
    return NULL;
}

static PJRT_Error *api_current_bytes(PJRT_CopyToDeviceStream_CurrentBytes_Args *args)
{
    args->current_bytes = (int64_t)args->stream->filled;
    return NULL;
}

static PJRT_Error *api_granule_size(PJRT_CopyToDeviceStream_GranuleSize_Args *args)
{
    args->granule_size_in_bytes = 1;
    return NULL;
}

void host_call_install(PJRT_Api *api)
{
    api->PJRT_CopyToDeviceStream_AddChunk = api_add_chunk;
    api->PJRT_CopyToDeviceStream_Destroy = api_destroy;
    api->PJRT_CopyToDeviceStream_TotalBytes = api_total_bytes;
    api->PJRT_CopyToDeviceStream_CurrentBytes = api_current_bytes;
    api->PJRT_CopyToDeviceStream_GranuleSize = api_granule_size;
}
