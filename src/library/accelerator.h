/* The PJRT client behind an accelerator, and the one path by which it is called. */
#pragma once

#include "library/errors.h"
#include "pjrt/library.h"

enum { MAX_LOCAL_DEVICES = 32 };

struct local_device {
    slicerun_device facts;
    PJRT_Device *handle;
    char kind[64];
};

struct slicerun_accelerator {
    size_t references; /* the user's, and one for each handle that was made from it */
    const PJRT_Api *api;
    PJRT_Client *client;

    int process_index;
    int process_count;
    bool is_local_main;

    int device_count;
    int *ids; /* by rank */
    int local_count;
    struct local_device local[MAX_LOCAL_DEVICES];

    struct cached_program *programs; /* which hold no reference */
};

slicerun_accelerator *accelerator_retain(slicerun_accelerator *accelerator);

/* `args` points to a PJRT_NAME_Args. */
#define CALL(accelerator, name, args)                                                              \
    accelerator_call(accelerator, offsetof(PJRT_Api, PJRT_##name), #name,                          \
                     1 ? (args) : (struct PJRT_##name##_Args *)NULL, sizeof *(args))

slicerun_error *accelerator_call(const slicerun_accelerator *accelerator, size_t slot,
                                 const char *name, void *args, size_t size);

/* Both destroy the event, which may be NULL. */
slicerun_error *accelerator_await(const slicerun_accelerator *accelerator, PJRT_Event *event);
void accelerator_drop_event(const slicerun_accelerator *accelerator, PJRT_Event *event);

/* devices.c */

/* Fills in the accelerator's processes and devices from its client. */
slicerun_error *devices_list(slicerun_accelerator *accelerator);
