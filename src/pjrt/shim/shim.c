#include "pjrt/shim/shim.h"

#include "pjrt/failure.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

enum { REFUSAL_MINOR_VERSION = 104 };

static struct shim self;
static struct error problem;

static int load_inner(struct error *err)
{
    const char *path = getenv(self.variable);
    if (!path || !*path)
        return error_set(err, "%s does not name one", self.variable);
    /* NOLINTNEXTLINE(clang-analyzer-optin.taint.GenericTaint): the job names its own plugin */
    void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    void *symbol = library ? dlsym(library, "GetPjrtApi") : NULL;
    if (!symbol)
        return error_set(err, "%s", dlerror());
    const PJRT_Api *(*get_api)(void);
    memcpy((void *)&get_api, (const void *)&symbol, sizeof symbol);
    if (get_api == self.get_api)
        return error_set(err, "%s is the %s itself", path, self.name);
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
    self.intercept(api);
    return api;
}

static PJRT_Error *refuse_to_initialize(UNUSED PJRT_Plugin_Initialize_Args *args)
{
    return failure_create(PJRT_Error_Code_FAILED_PRECONDITION,
                          "slicerun's %s cannot load the PJRT plugin: %s", self.name,
                          problem.message);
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

const PJRT_Api *shim_install(struct shim shim)
{
    self = shim;
    return load_inner(&problem) < 0 ? refuse() : intercept();
}
