#include "virtual/plugin/memory.h"

#include "base/compiler.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *const MEMORY_KIND_NAMES[] = {"device", "pinned_host", "unpinned_host"};

/* What a client has attached to a memory. The newest entry for a key wins. */
struct user_data {
    struct user_data *next;
    const void *key;
    void *value;
    void (*destroy)(void *value);
};

static pthread_mutex_t user_data_lock = PTHREAD_MUTEX_INITIALIZER;

static void *get_user_data(PJRT_Memory *memory, const void *key)
{
    pthread_mutex_lock(&user_data_lock);
    struct user_data *entry = memory->user_data;
    while (entry && entry->key != key)
        entry = entry->next;
    pthread_mutex_unlock(&user_data_lock);
    return entry ? entry->value : NULL;
}

static void set_user_data(PJRT_Memory *memory, const void *key, void *value,
                          void (*destroy)(void *))
{
    struct user_data *entry = malloc(sizeof *entry);
    if (!entry)
        return;
    pthread_mutex_lock(&user_data_lock);
    *entry = (struct user_data){memory->user_data, key, value, destroy};
    memory->user_data = entry;
    pthread_mutex_unlock(&user_data_lock);
}

static const PJRT_Memory_FunctionTable TABLE = {
    .struct_size = sizeof TABLE,
    .instance_struct_size = sizeof(void *),
    .get_user_data = get_user_data,
    .set_user_data = set_user_data,
};

void memory_init(PJRT_Memory *memory, PJRT_Device *device, int device_id, enum memory_kind kind)
{
    int id = device_id * MEMORY_KIND_COUNT + (int)kind;
    *memory = (PJRT_Memory){.table = &TABLE, .id = id, .kind = kind, .device = device};
    snprintf(memory->description, sizeof memory->description, "TpuMemory(id=%d, kind=%s)", id,
             MEMORY_KIND_NAMES[kind]);
}

void memory_deinit(PJRT_Memory *memory)
{
    while (memory->user_data) {
        struct user_data *entry = memory->user_data;
        memory->user_data = entry->next;
        if (entry->destroy)
            entry->destroy(entry->value);
        free(entry);
    }
}

static PJRT_Error *api_id(PJRT_Memory_Id_Args *args)
{
    args->id = args->memory->id;
    return NULL;
}

static PJRT_Error *api_kind(PJRT_Memory_Kind_Args *args)
{
    args->kind = MEMORY_KIND_NAMES[args->memory->kind];
    args->kind_size = strlen(args->kind);
    return NULL;
}

static PJRT_Error *api_kind_id(PJRT_Memory_Kind_Id_Args *args)
{
    args->kind_id = (int)args->memory->kind;
    return NULL;
}

static PJRT_Error *api_debug_string(PJRT_Memory_DebugString_Args *args)
{
    args->debug_string = args->memory->description;
    args->debug_string_size = strlen(args->debug_string);
    return NULL;
}

static PJRT_Error *api_to_string(PJRT_Memory_ToString_Args *args)
{
    args->to_string = args->memory->description;
    args->to_string_size = strlen(args->to_string);
    return NULL;
}

static PJRT_Error *api_devices(PJRT_Memory_AddressableByDevices_Args *args)
{
    args->devices = &args->memory->device;
    args->num_devices = 1;
    return NULL;
}

void memory_install(PJRT_Api *api)
{
    api->PJRT_Memory_Id = api_id;
    api->PJRT_Memory_Kind = api_kind;
    api->PJRT_Memory_Kind_Id = api_kind_id;
    api->PJRT_Memory_DebugString = api_debug_string;
    api->PJRT_Memory_ToString = api_to_string;
    api->PJRT_Memory_AddressableByDevices = api_devices;
}
