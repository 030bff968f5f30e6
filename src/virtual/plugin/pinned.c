/* PJRT's extension for the host's pinned memory, which TorchTPU takes for pin_memory() and in DDP.
 * No device reads it directly here, so any memory will do. */
#include "virtual/plugin/table.h"

#include "base/compiler.h"
#include "pjrt/failure.h"

#include <stdlib.h>

enum { ALIGNMENT = 4096 };

/* These are laid out as in XLA's host_memory_allocator_extension.h, which is C++. */
struct allocate_args {
    size_t struct_size;
    void *extension_start;
    PJRT_Client *client;
    size_t size;
    int numa_node;
    void *memory;
    void (*release)(void *memory, void *context);
    void *context;
};

struct allocator_extension {
    PJRT_Extension_Base base;
    PJRT_Error *(*allocate)(struct allocate_args *args);
};

static void release(void *memory, UNUSED void *context)
{
    free(memory);
}

static PJRT_Error *allocate(struct allocate_args *args)
{
    if (posix_memalign(&args->memory, ALIGNMENT, args->size) != 0)
        return failure_create(PJRT_Error_Code_RESOURCE_EXHAUSTED,
                              "the host cannot pin %zu bytes of memory", args->size);
    args->release = release;
    args->context = NULL;
    return NULL;
}

void pinned_install(PJRT_Api *api)
{
    static struct allocator_extension extension = {
        .base = {.struct_size = sizeof extension, .type = PJRT_Extension_Type_HostMemoryAllocator},
        .allocate = allocate,
    };
    table_add_extension(api, &extension.base);
}
