#include "framework/packages/libtpu.h"

#include "base/file.h"
#include "framework/packages/packages.h"

static const char *find_in(struct arena *arena, struct strings folders, const char *name)
{
    for (size_t i = 0; i < folders.count; i++) {
        const char *path = arena_printf(arena, "%s/%s", folders.items[i], name);
        if (file_is_regular(path))
            return path;
    }
    return NULL;
}

const char *libtpu_find_among(struct arena *arena, struct strings folders, struct env env)
{
    const char *path = env_get(env, "TPU_LIBRARY_PATH");
    path = path ? path : find_in(arena, folders, "torch_xla/lib/libtpu.so");
    path = path ? path : find_in(arena, folders, "libtpu/libtpu.so");
    return path ? path : find_in(arena, STRINGS("/lib", "/usr/lib"), "libtpu.so");
}

const char *libtpu_find(struct arena *arena, const char *python, struct env env)
{
    struct packages packages;
    struct error ignored;
    bool is_listed = python && !env_get(env, "TPU_LIBRARY_PATH") &&
                     packages_list(arena, python, env, &packages, &ignored) == 0;
    return libtpu_find_among(arena, is_listed ? packages.folders : (struct strings){0}, env);
}
