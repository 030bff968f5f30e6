#include "pjrt/library.h"

#include <dlfcn.h>
#include <string.h>

/* A plugin refuses arguments shorter than its own version of them, and takes zero for "unset". */
union padded_args {
    size_t struct_size;
    char bytes[512];
    max_align_t alignment;
};

static void pad(union padded_args *padded, const void *args, size_t size)
{
    memset(padded, 0, sizeof *padded);
    memcpy(padded, args, size);
    padded->struct_size = sizeof *padded;
}

static int take_error(const PJRT_Api *api, PJRT_Error *error, struct error *err)
{
    PJRT_Error_Message_Args text = {.struct_size = sizeof text, .error = error};
    api->PJRT_Error_Message(&text);
    error_set(err, "%.*s", (int)text.message_size, text.message);
    api->PJRT_Error_Destroy(
        &(PJRT_Error_Destroy_Args){.struct_size = sizeof(PJRT_Error_Destroy_Args), .error = error});
    return -1;
}

int library_call(const PJRT_Api *api, size_t slot, const char *name, void *args, size_t size,
                 struct error *err)
{
    PJRT_Error *(*function)(void *) = NULL;
    if (slot + sizeof function <= api->struct_size)
        memcpy((void *)&function, (const char *)api + slot, sizeof function);
    if (!function) {
        return error_set(err, "the plugin, of PJRT version %d.%d, lacks PJRT_%s",
                         api->pjrt_api_version.major_version, api->pjrt_api_version.minor_version,
                         name);
    }
    union padded_args padded;
    pad(&padded, args, size);
    PJRT_Error *error = function(&padded);
    memcpy(args, &padded, size);
    return error ? take_error(api, error, err) : 0;
}

const PJRT_Api *library_open(const char *path, struct error *err)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    void *symbol = library ? dlsym(library, "GetPjrtApi") : NULL;
    if (!symbol) {
        error_set(err, "cannot load the PJRT plugin: %s", dlerror());
        return NULL;
    }
    const PJRT_Api *(*get_api)(void);
    memcpy((void *)&get_api, (const void *)&symbol, sizeof symbol);
    const PJRT_Api *api = get_api();
    PJRT_Plugin_Initialize_Args args = {0};
    return LIBRARY_CALL(api, Plugin_Initialize, &args, err) < 0 ? NULL : api;
}
