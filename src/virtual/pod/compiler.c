#include "virtual/pod/compiler.h"

#include "base/file.h"
#include "base/message.h"
#include "base/text.h"
#include "framework/packages/packages.h"
#include "io/process.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

/* The oldest that the executor works with, and the Pythons that it has wheels for. */
#define JAX_RELEASE "0.10.2"
#define PYTHON_RELEASES ">=3.11,<3.15"

#define OWN_FOLDER "slicerun/compiler-1"
#define COMPLETE_FILE "complete" /* an interrupted installation may have JAX and lack NumPy */

static bool is_recent(const struct package *package)
{
    return package && version_compare(package->version, JAX_RELEASE) >= 0;
}

static bool can_compile(const char *python)
{
    SCOPED_ARENA arena = {0};
    struct packages packages;
    struct error ignored = {0};
    if (packages_list(&arena, python, env_from_strings(&arena, environ), &packages, &ignored) < 0)
        return false;
    return is_recent(packages_find(&packages, "jax")) &&
           is_recent(packages_find(&packages, "jaxlib"));
}

static const char *variable(struct arena *arena, const char *name)
{
    return env_get(env_from_strings(arena, environ), name);
}

static const char *own_folder(struct arena *arena)
{
    return env_xdg_path(arena, env_from_strings(arena, environ), "XDG_CACHE_HOME", ".cache",
                        OWN_FOLDER);
}

static const char *own_python(struct arena *arena, const char *folder)
{
    return arena_printf(arena, "%s/env/bin/python", folder);
}

static bool is_made(struct arena *arena, const char *folder)
{
    return file_is_regular(arena_printf(arena, "%s/" COMPLETE_FILE, folder)) &&
           can_compile(own_python(arena, folder));
}

const char *compiler_find(struct arena *arena, struct strings pythons)
{
    for (size_t i = 0; i < pythons.count; i++) {
        if (can_compile(pythons.items[i]))
            return pythons.items[i];
    }
    const char *folder = variable(arena, COMPILER_VARIABLE) ? NULL : own_folder(arena);
    return folder && is_made(arena, folder) ? own_python(arena, folder) : NULL;
}

/* pip puts it beside a Python, whose environment need not be active. */
static const char *find_uv(struct arena *arena, struct strings pythons)
{
    const char *uv = process_find(arena, "uv", variable(arena, "PATH"));
    for (size_t i = 0; i < pythons.count && !uv; i++)
        uv = process_find(arena, "uv", dirname(arena_strdup(arena, pythons.items[i])));
    char real[PATH_MAX];
    return uv && realpath(uv, real) ? arena_strdup(arena, real) : NULL;
}

int compiler_check_making(struct strings pythons, struct error *err)
{
    SCOPED_ARENA arena = {0};
    const char *named = variable(&arena, COMPILER_VARIABLE);
    if (named) {
        error_usage(err, COMPILER_VARIABLE " names %s, which has no JAX " JAX_RELEASE " or later",
                    named);
        return error_hint(err, "unset it, and slicerun finds or makes the virtual TPU's compiler");
    }
    if (!own_folder(&arena)) {
        error_usage(err, "the virtual TPU has no compiler, and no folder to make one in");
        return error_hint(err, "set HOME or XDG_CACHE_HOME");
    }
    if (!find_uv(&arena, pythons)) {
        error_usage(err,
                    "the virtual TPU compiles with JAX " JAX_RELEASE " or later, and found it "
                    "in none of: %s",
                    pythons.count ? strings_join(&arena, pythons, ", ") : "(no Python)");
        return error_hint(err, "run `pip install uv`; slicerun then makes a compiler in its own "
                               "cache, and your packages stay as they are");
    }
    return 0;
}

/* uv passes over virtual environments, and downloads a Python unless it sees what they rest on. */
static struct env path_with_bases(struct arena *arena, struct strings pythons)
{
    struct strings folders = {0};
    char real[PATH_MAX];
    for (size_t i = 0; i < pythons.count; i++) {
        if (realpath(pythons.items[i], real))
            strings_push(arena, &folders, arena_strdup(arena, dirname(real)));
    }
    const char *inherited = variable(arena, "PATH");
    if (inherited)
        strings_push(arena, &folders, inherited);
    struct env edits = {0};
    env_set(arena, &edits, "PATH", strings_join(arena, folders, ":"));
    return edits;
}

static int run_uv(struct strings argv, struct env edits, struct error *err)
{
    int fds[] = {-1, STDERR_FILENO, STDERR_FILENO};
    /* A project's settings in the current folder are for the job's own environment. */
    pid_t pid = process_spawn(&(struct spawn){.argv = argv,
                                              .edits = edits,
                                              .folder = "/",
                                              .fds = fds,
                                              .fd_count = COUNT_OF(fds),
                                              .signal_if_orphaned = SIGTERM},
                              err);
    if (pid < 0)
        return -1;
    if (process_wait(pid) == 0)
        return 0;
    error_set(err, "uv could not make the virtual TPU's compiler");
    return error_hint(err, "name a mirror in UV_DEFAULT_INDEX, or in " COMPILER_VARIABLE
                           " a Python that has JAX " JAX_RELEASE " or later");
}

static int make(struct arena *arena, struct strings pythons, const char *folder, struct error *err)
{
    say("making the virtual TPU's compiler, JAX " JAX_RELEASE ", once, in %s", folder);
    const char *complete = arena_printf(arena, "%s/" COMPLETE_FILE, folder);
    const char *env = arena_printf(arena, "%s/env", folder);
    const char *uv = find_uv(arena, pythons);
    struct env edits = path_with_bases(arena, pythons);
    unlink(complete);
    folder_remove(env);
    if (run_uv(STRINGS(uv, "venv", "--quiet", "--python", PYTHON_RELEASES, env), edits, err) < 0 ||
        run_uv(STRINGS(uv, "pip", "install", "--python", own_python(arena, folder),
                       "--compile-bytecode", ("jax==" JAX_RELEASE)),
               edits, err) < 0)
        return -1;
    return file_write(complete, "", 0, err);
}

const char *compiler_provide(struct arena *arena, struct strings pythons, struct error *err)
{
    const char *python = compiler_find(arena, pythons);
    if (python || compiler_check_making(pythons, err) < 0)
        return python;
    const char *folder = own_folder(arena);
    if (folder_create(folder, err) < 0)
        return NULL;
    SCOPED_FD lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock < 0 || flock(lock, LOCK_EX) < 0) {
        error_errno(err, "cannot lock %s", folder);
        return NULL;
    }
    /* Another job may have made it while this one waited. */
    if (!is_made(arena, folder) && make(arena, pythons, folder, err) < 0)
        return NULL;
    return own_python(arena, folder);
}
