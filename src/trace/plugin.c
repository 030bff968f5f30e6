/* The tracer: a PJRT plugin that passes every call on to another, and counts a few of them. */
#include "trace/devices.h"
#include "trace/inner.h"
#include "trace/launches.h"
#include "trace/ledger.h"
#include "trace/programs.h"
#include "trace/waits.h"
#include "virtual/failure.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { REFUSAL_MINOR_VERSION = 104 };

EXPORTED const PJRT_Api *GetPjrtApi(void);

static const PJRT_Api *table;
static struct error problem;

static int load_inner(struct error *err)
{
    const char *path = getenv(TRACE_PLUGIN_VARIABLE);
    if (!path || !*path)
        return error_set(err, TRACE_PLUGIN_VARIABLE " does not name one");
    void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    void *symbol = library ? dlsym(library, "GetPjrtApi") : NULL;
    if (!symbol)
        return error_set(err, "%s", dlerror());
    const PJRT_Api *(*get_api)(void);
    memcpy((void *)&get_api, (const void *)&symbol, sizeof symbol);
    if (get_api == GetPjrtApi)
        return error_set(err, "%s is the tracer itself", path);
    inner = get_api();
    return inner ? 0 : error_set(err, "%s has no function table", path);
}

/* The copy is as long as the plugin's table, which may be shorter or longer than the one we know.
 * A plugin of another major version has another layout, and is left alone. */
static const PJRT_Api *intercept(void)
{
    PJRT_Api *api = inner->pjrt_api_version.major_version == 0 ? malloc(inner->struct_size) : NULL;
    if (!api)
        return inner;
    memcpy(api, inner, inner->struct_size);
    ledger_open(getenv(TRACE_MEMORY_VARIABLE));
    devices_intercept(api);
    programs_intercept(api);
    launches_intercept(api);
    waits_intercept(api);
    return api;
}

static PJRT_Error *refuse_to_initialize(UNUSED PJRT_Plugin_Initialize_Args *args)
{
    return failure_create(PJRT_Error_Code_FAILED_PRECONDITION,
                          "slicerun's tracer cannot load the PJRT plugin: %s", problem.message);
}

/* Clients do not expect NULL for a table, so this one tells them what went wrong. */
static const PJRT_Api *refuse(void)
{
    static PJRT_Api api = {.struct_size = sizeof api,
                           .pjrt_api_version = {.struct_size = sizeof(PJRT_Api_Version),
                                                .minor_version = REFUSAL_MINOR_VERSION},
                           .PJRT_Plugin_Initialize = refuse_to_initialize};
    failure_install(&api);
    return &api;
}

static void install(void)
{
    table = load_inner(&problem) < 0 ? refuse() : intercept();
}

const PJRT_Api *GetPjrtApi(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install);
    return table;
}
