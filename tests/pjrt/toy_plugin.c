/* A PJRT plugin that does no work, for the tracer's tests and benchmark. Its table is TOY_SLOTS
 * pointers longer than ours, or shorter if that is negative. It has the devices 7 and 6 of 5 to 8.
 */
#include "toy_plugin.h"

#include <stdlib.h>

struct PJRT_Device {
    int id;
};

struct PJRT_Event {
    int references;
    bool is_ready;
    size_t count;
    PJRT_Event_OnReady_Args listeners[2];
};

EXPORTED struct toy toy;
EXPORTED const PJRT_Api *GetPjrtApi(void);

static PJRT_Device devices[] = {{5}, {8}, {7}, {6}};
static PJRT_Device *const all_devices[] = {&devices[0], &devices[1], &devices[2], &devices[3]};
static PJRT_Event *pending[TOY_MAX_PENDING];
static size_t pending_count;

static PJRT_Error *outcome(void)
{
    if (toy.during_call)
        toy.during_call();
    return toy.fails ? malloc(1) : NULL;
}

static void release(PJRT_Event *event)
{
    if (--event->references == 0)
        free(event);
}

static PJRT_Event *create_event(void)
{
    PJRT_Event *event = malloc(sizeof *event);
    *event = (PJRT_Event){.references = 1 + toy.defers, .is_ready = !toy.defers};
    if (toy.defers)
        pending[pending_count++] = event;
    return event;
}

static void finish(void)
{
    for (size_t i = 0; i < pending_count; i++) {
        pending[i]->is_ready = true;
        for (size_t n = 0; n < pending[i]->count; n++)
            pending[i]->listeners[n].callback(outcome(), pending[i]->listeners[n].user_arg);
        release(pending[i]);
    }
    pending_count = 0;
}

#define CALL(name, ...)                                                                            \
    static PJRT_Error *name(UNUSED PJRT_##name##_Args *args)                                       \
    {                                                                                              \
        __VA_ARGS__;                                                                               \
        return NULL;                                                                               \
    }
#define OR_FAIL                                                                                    \
    PJRT_Error *error = outcome();                                                                 \
    if (error)                                                                                     \
    return error

/* clang-format off */
#define CALLS(X) \
    X(Plugin_Initialize, OR_FAIL) \
    X(Event_Destroy, release(args->event)) \
    X(Event_Await, OR_FAIL) \
    X(Event_OnReady, if (args->event->is_ready) args->callback(NULL, args->user_arg); \
        else args->event->listeners[args->event->count++] = *args) \
    X(Client_Create, OR_FAIL; args->client = (PJRT_Client *)&toy) \
    X(Client_Destroy, OR_FAIL) \
    X(Client_ProcessIndex, args->process_index = 3) \
    X(Client_Devices, args->devices = all_devices; args->num_devices = 4) \
    X(Client_AddressableDevices, args->addressable_devices = all_devices + 2; \
        args->num_addressable_devices = 2) \
    X(Client_Compile, OR_FAIL; args->executable = malloc(1)) \
    X(Device_GetDescription, args->device_description = (PJRT_DeviceDescription *)args->device) \
    X(DeviceDescription_Id, args->id = ((PJRT_Device *)args->device_description)->id) \
    X(Device_MemoryStats, OR_FAIL; args->bytes_in_use = toy.hbm * args->device->id; \
        args->bytes_limit = 1000; args->bytes_limit_is_set = true) \
    X(Executable_DeserializeAndLoad, args->loaded_executable = malloc(1)) \
    X(LoadedExecutable_Destroy, free(args->executable)) \
    X(LoadedExecutable_Execute, OR_FAIL; \
        for (size_t i = 0; args->device_complete_events && i < args->num_devices; i++) \
            args->device_complete_events[i] = create_event()) \
    X(Buffer_Device, args->device = (PJRT_Device *)args->buffer) \
    X(Buffer_ToHostBuffer, OR_FAIL; args->event = args->dst ? create_event() : NULL)
/* clang-format on */

CALLS(CALL)

static void destroy_error(PJRT_Error_Destroy_Args *args)
{
    free(args->error);
}

static void describe_error(PJRT_Error_Message_Args *args)
{
    args->message = "no";
    args->message_size = 2;
}

#define SLOT(name, ...) .PJRT_##name = name,

/* On the heap and of its exact size, so that the sanitizer sees a read past its end. */
const PJRT_Api *GetPjrtApi(void)
{
    if (toy.api)
        return toy.api;
    const char *text = getenv("TOY_SLOTS");
    size_t size = sizeof(PJRT_Api) + (size_t)strtol(text ? text : "0", NULL, 10) * sizeof(void *);
    PJRT_Api api = {.struct_size = size,
                    .extension_start = &toy,
                    .pjrt_api_version = {.minor_version = 104},
                    .PJRT_Error_Destroy = destroy_error,
                    .PJRT_Error_Message = describe_error,
                    CALLS(SLOT)};
    char *bytes = malloc(size);
    for (size_t i = 0; i < size; i++)
        bytes[i] = i < sizeof api ? ((const char *)&api)[i] : (char)i;
    toy.finish = finish;
    toy.api = (const PJRT_Api *)bytes;
    return toy.api;
}
