#include "pjrt/library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

/* Before this version, the structs that we pass had other fields. XLA's own client agrees. */
enum { MAJOR_VERSION = 0, OLDEST_MINOR_VERSION = 29 };

enum { MAX_PLUGINS = 16 }; /* that are remembered */

union padded_args {
    size_t struct_size;
    char bytes[LIBRARY_ARGS_SIZE];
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
    PJRT_Error_GetCode_Args code = {
        .struct_size = sizeof code, .error = error, .code = PJRT_Error_Code_UNKNOWN};
    if (PJRT_HAS(api, PJRT_Error_GetCode) && api->PJRT_Error_GetCode)
        api->PJRT_Error_GetCode(&code);
    api->PJRT_Error_Destroy(
        &(PJRT_Error_Destroy_Args){.struct_size = sizeof(PJRT_Error_Destroy_Args), .error = error});
    return code.code > 0 ? -(int)code.code : -PJRT_Error_Code_UNKNOWN;
}

int library_call(const PJRT_Api *api, size_t slot, const char *name, void *args, size_t size,
                 struct error *err)
{
    PJRT_Error *(*function)(void *) = NULL;
    if (slot + sizeof function <= api->struct_size)
        memcpy((void *)&function, (const char *)api + slot, sizeof function);
    if (!function) {
        error_set(err, "the plugin, of PJRT version %d.%d, lacks PJRT_%s",
                  api->pjrt_api_version.major_version, api->pjrt_api_version.minor_version, name);
        return -PJRT_Error_Code_UNIMPLEMENTED;
    }
    union padded_args padded;
    pad(&padded, args, size);
    PJRT_Error *error = function(&padded);
    memcpy(args, &padded, size);
    return error ? take_error(api, error, err) : 0;
}

/* PJRT allows a plugin to be initialized only once in a process. */
static int initialize_once(const PJRT_Api *api, struct error *err)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static const PJRT_Api *initialized[MAX_PLUGINS];
    pthread_mutex_lock(&lock);
    size_t at = 0;
    while (at < MAX_PLUGINS - 1 && initialized[at] && initialized[at] != api)
        at++;
    PJRT_Plugin_Initialize_Args args = {0};
    int result = initialized[at] == api ? 0 : LIBRARY_CALL(api, Plugin_Initialize, &args, err);
    if (result == 0)
        initialized[at] = api;
    pthread_mutex_unlock(&lock);
    return result;
}

int library_open(const char *path, const PJRT_Api **api, struct error *err)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    void *symbol = library ? dlsym(library, "GetPjrtApi") : NULL;
    if (!symbol) {
        error_set(err, "cannot load the PJRT plugin: %s", dlerror());
        return -PJRT_Error_Code_NOT_FOUND;
    }
    const PJRT_Api *(*get_api)(void);
    memcpy((void *)&get_api, (const void *)&symbol, sizeof symbol);
    *api = get_api();
    PJRT_Api_Version version =
        *api && PJRT_HAS(*api, pjrt_api_version) ? (*api)->pjrt_api_version : (PJRT_Api_Version){0};
    if (version.major_version != MAJOR_VERSION || version.minor_version < OLDEST_MINOR_VERSION) {
        error_set(err, "%s is of PJRT version %d.%d, and slicerun needs %d.%d or a later %d.x",
                  path, version.major_version, version.minor_version, MAJOR_VERSION,
                  OLDEST_MINOR_VERSION, MAJOR_VERSION);
        return -PJRT_Error_Code_UNIMPLEMENTED;
    }
    return initialize_once(*api, err);
}
