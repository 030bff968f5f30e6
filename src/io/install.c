#include "io/install.h"

#include "base/file.h"

#include <libgen.h>
#include <limits.h>
#include <unistd.h>

int install_find(struct arena *arena, struct install *install, struct error *err)
{
    char path[PATH_MAX];
    ssize_t size = readlink("/proc/self/exe", path, sizeof path - 1);
    if (size < 0)
        return error_errno(err, "cannot find slicerun's own executable in /proc");
    path[size] = '\0';
    install->executable = arena_strdup(arena, path);
    const char *prefix = install->prefix = arena_strdup(arena, dirname(dirname(path)));
    install->boot = arena_printf(arena, "%s/lib/slicerun/python/boot.py", prefix);
    install->plugin = arena_printf(arena, "%s/lib/slicerun/libslicerun_tpu.so", prefix);
    install->executor = arena_printf(arena, "%s/lib/slicerun/libslicerun_executor.so", prefix);
    install->preload = arena_printf(arena, "%s/lib/slicerun/libslicerun_host.so", prefix);
    install->probe = arena_printf(arena, "%s/" INSTALL_PROBE, prefix);
    install->tracer = arena_printf(arena, "%s/" INSTALL_TRACER, prefix);
    return 0;
}

int install_check_file(const char *path, struct error *err)
{
    if (file_is_regular(path))
        return 0;
    error_set(err, "a part of slicerun is missing: %s", path);
    return error_hint(err, "keep bin/slicerun beside lib/slicerun; link to it, do not copy it");
}
