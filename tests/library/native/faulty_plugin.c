/* Stands in front of the plugin in $INNER_PLUGIN, and on worker $FAULTY_WORKER has the $FAULT. */
#include "pjrt/calls.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SLOWNESS_US = 300000, ANCIENT_VERSION = 12 };

typedef PJRT_Error *call(void *args);

static PJRT_Api faulty;
static const PJRT_Api *inner;

#define INNER(name, args) ((call *)inner->PJRT_##name)(args)
#define REPLACE(name, function) faulty.PJRT_##name = (__typeof__(faulty.PJRT_##name))(function)

/* The program that `slicerun test --native` times is its only one with two inputs. */
static PJRT_Error *execute_slowly(PJRT_LoadedExecutable_Execute_Args *args)
{
    if (args->num_args == 2)
        usleep(SLOWNESS_US);
    return INNER(LoadedExecutable_Execute, args);
}

static PJRT_Error *stall(PJRT_LoadedExecutable_Execute_Args *args)
{
    if (args->num_args == 2)
        raise(SIGSTOP);
    return INNER(LoadedExecutable_Execute, args);
}

/* It harms copies to the host of $HARMED_BYTES. */
static PJRT_Error *flip_a_bit(PJRT_Buffer_ToHostBuffer_Args *args)
{
    const char *harmed = getenv("HARMED_BYTES");
    PJRT_Error *error = INNER(Buffer_ToHostBuffer, args);
    if (error || !harmed || args->dst_size != strtoul(harmed, NULL, 10))
        return error;
    PJRT_Event_Await_Args copied = {.struct_size = sizeof copied, .event = args->event};
    error = INNER(Event_Await, &copied);
    ((char *)args->dst)[args->dst_size - sizeof(float)] ^= 1;
    return error;
}

static void save(int number, const char *extension, const char *bytes, size_t size)
{
    char path[32];
    snprintf(path, sizeof path, "%d.%s", number, extension);
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(bytes, 1, size, file) != size || fclose(file) != 0)
        abort();
}

static PJRT_Error *record(PJRT_Client_Compile_Args *args)
{
    static int count;
    save(++count, "mlir", args->program->code, args->program->code_size);
    save(count, "options", args->compile_options, args->compile_options_size);
    return INNER(Client_Compile, args);
}

static PJRT_Error *initialize_only_once(void *args)
{
    static int calls;
    if (++calls > 1)
        abort();
    return INNER(Plugin_Initialize, args);
}

static bool is_set_to(const char *variable, const char *value)
{
    const char *actual = getenv(variable);
    return actual && value && strcmp(actual, value) == 0;
}

const PJRT_Api *GetPjrtApi(void)
{
    const char *path = getenv("INNER_PLUGIN");
    /* NOLINTNEXTLINE(clang-analyzer-optin.taint.GenericTaint): the test names its own plugin */
    void *library = path ? dlopen(path, RTLD_NOW) : NULL;
    if (!library)
        abort();
    inner = ((const PJRT_Api *(*)(void))dlsym(library, "GetPjrtApi"))();
    faulty = *inner;
    REPLACE(Plugin_Initialize, initialize_only_once);
    if (!is_set_to("FAULTY_WORKER", getenv("TPU_WORKER_ID")))
        return &faulty;
    if (is_set_to("FAULT", "slow"))
        REPLACE(LoadedExecutable_Execute, execute_slowly);
    if (is_set_to("FAULT", "stall"))
        REPLACE(LoadedExecutable_Execute, stall);
    if (is_set_to("FAULT", "flip"))
        REPLACE(Buffer_ToHostBuffer, flip_a_bit);
    if (is_set_to("FAULT", "record"))
        REPLACE(Client_Compile, record);
    if (is_set_to("FAULT", "old"))
        faulty.pjrt_api_version.minor_version = ANCIENT_VERSION;
    if (is_set_to("FAULT", "short"))
        faulty.struct_size = offsetof(PJRT_Api, PJRT_Client_Devices);
    return &faulty;
}
