/* The virtual TPU: a PJRT plugin that stands in for libtpu. */
#include "pjrt/failure.h"
#include "virtual/plugin/buffer.h"
#include "virtual/plugin/client.h"
#include "virtual/plugin/event.h"
#include "virtual/plugin/host_call.h"
#include "virtual/plugin/table.h"

enum { API_MINOR_VERSION = 104 };

EXPORTED const PJRT_Api *GetPjrtApi(void);

/* Clients call through empty slots without looking, so each has a function that says no. */
#define DEFINE_REFUSAL(name)                                                                       \
    static PJRT_Error *refuse_##name(UNUSED struct PJRT_##name##_Args *args)                       \
    {                                                                                              \
        return failure_create(PJRT_Error_Code_UNIMPLEMENTED,                                       \
                              "The virtual TPU does not implement PJRT_%s.", #name);               \
    }
#define USE_REFUSAL(name) .PJRT_##name = refuse_##name,

PJRT_SLOTS(DEFINE_REFUSAL)

static PJRT_Api api = {.struct_size = sizeof api,
                       .pjrt_api_version = {.struct_size = sizeof(PJRT_Api_Version),
                                            .minor_version = API_MINOR_VERSION},
                       PJRT_SLOTS(USE_REFUSAL)};

static void install(void)
{
    failure_install(&api);
    event_install(&api);
    client_install(&api);
    topology_install(&api);
    device_install(&api);
    memory_install(&api);
    buffer_install(&api);
    layout_install(&api);
    pinned_install(&api);
    profiler_install(&api);
    transfer_install(&api);
    bounded_install(&api);
    cross_host_install(&api);
    executable_install(&api);
    execute_install(&api);
    host_call_install(&api);
}

const PJRT_Api *GetPjrtApi(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install);
    return &api;
}
