/* A device's memory spaces. Only the first counts against HBM. */
#pragma once

#include "pjrt/calls.h"

enum memory_kind { MEMORY_HBM, MEMORY_PINNED_HOST, MEMORY_UNPINNED_HOST, MEMORY_KIND_COUNT };

extern const char *const MEMORY_KIND_NAMES[MEMORY_KIND_COUNT];

struct PJRT_Memory {
    const PJRT_Memory_FunctionTable *table;
    int id;
    enum memory_kind kind;
    PJRT_Device *device;
    struct user_data *user_data;
    char description[64];
};

void memory_init(PJRT_Memory *memory, PJRT_Device *device, int device_id, enum memory_kind kind);
void memory_deinit(PJRT_Memory *memory);

void memory_install(PJRT_Api *api);
