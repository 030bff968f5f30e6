/* A PJRT plugin as its caller sees it: loaded once, and called through one checked path.
 * On failure these functions return a PJRT_Error_Code, negated. */
#pragma once

#include "base/error.h"
#include "pjrt/calls.h"

/* A plugin refuses a struct shorter than its own version of it, and takes zero for "unset". */
enum { LIBRARY_ARGS_SIZE = 512 };

/* Loads and initializes it. A plugin cannot be unloaded. */
int library_open(const char *path, const PJRT_Api **api, struct error *err);

/* `args` points to the function's PJRT_NAME_Args; its struct_size is filled in here. */
#define LIBRARY_CALL(api, name, args, err)                                                         \
    library_call(api, offsetof(PJRT_Api, PJRT_##name), #name,                                      \
                 1 ? (args) : (struct PJRT_##name##_Args *)NULL, sizeof *(args), err)

int library_call(const PJRT_Api *api, size_t slot, const char *name, void *args, size_t size,
                 struct error *err);
