/* Prints the nanoseconds that a launch and a read take in the plugin that JAX would be given. */
#include "pjrt/library.h"
#include "wire/trace_memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CALLS = 200000, DEVICES = 4 };

static void destroy(const PJRT_Api *api, PJRT_Event *event)
{
    api->PJRT_Event_Destroy(&(PJRT_Event_Destroy_Args){.event = event});
}

static void launch(const PJRT_Api *api, PJRT_LoadedExecutable *program)
{
    PJRT_Event *events[DEVICES];
    api->PJRT_LoadedExecutable_Execute(&(PJRT_LoadedExecutable_Execute_Args){
        .executable = program, .num_devices = DEVICES, .device_complete_events = events});
    for (int i = 0; i < DEVICES; i++)
        destroy(api, events[i]);
}

static void read_back(const PJRT_Api *api)
{
    PJRT_Buffer_ToHostBuffer_Args args = {.dst = &args};
    api->PJRT_Buffer_ToHostBuffer(&args);
    destroy(api, args.event);
}

int main(void)
{
    struct error err;
    const PJRT_Api *api;
    const char *plugin = strchr(getenv("PJRT_NAMES_AND_LIBRARY_PATHS"), ':') + 1;
    PJRT_Client_Compile_Args compiled = {.program = &(PJRT_Program){.code_size = 1000}};
    if (library_open(plugin, &api, &err) < 0 ||
        LIBRARY_CALL(api, Client_Create, &(PJRT_Client_Create_Args){0}, &err) < 0 ||
        LIBRARY_CALL(api, Client_Compile, &compiled, &err) < 0) {
        fprintf(stderr, "%s\n", err.message);
        return EXIT_FAILURE;
    }
    uint64_t start = trace_now_ns();
    for (int i = 0; i < CALLS; i++)
        launch(api, compiled.executable);
    uint64_t middle = trace_now_ns();
    for (int i = 0; i < CALLS; i++)
        read_back(api);
    printf("%f %f\n", (double)(middle - start) / CALLS, (double)(trace_now_ns() - middle) / CALLS);
    return EXIT_SUCCESS;
}
