/* Where a host is likely to have the job's folder and its Python. Its home folder may differ. */
#include "cli/describe/describe.h"

#include "base/text.h"
#include "io/process.h"
#include "virtual/pod/compiler.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *below(const char *folder, const char *path)
{
    const char *rest = folder ? text_after(path, folder) : NULL;
    return rest && (*rest == '/' || !*rest) ? rest : NULL;
}

/* "~/rest" for an absolute path within the home folder, else NULL. */
static const char *path_in_home(const struct description *d, const char *path)
{
    char resolved[PATH_MAX];
    const char *home = env_get(d->call->env, "HOME");
    const char *rest = below(home, path);
    if (!rest && home)
        rest = below(realpath(home, resolved), path);
    return rest ? arena_printf(d->arena, "~%s", rest) : NULL;
}

/* A relative --workdir is in the home folder once any host is remote. */
static struct strings folders_for(const struct description *d, bool is_remote)
{
    struct arena *arena = d->arena;
    struct strings folders = {0};
    char here[PATH_MAX];
    bool knows_here = getcwd(here, sizeof here);
    const char *named = d->options.job.workdir;
    if (named) {
        /* An agent that has run a job has left the folder that it started in. */
        if (*named != '/' && *named != '~' && (is_remote || knows_here))
            named = arena_printf(arena, "%s/%s", is_remote ? "~" : here, named);
        strings_push(arena, &folders, named);
        return folders;
    }
    if (!is_remote)
        return folders;
    if (knows_here) {
        const char *in_home = path_in_home(d, here);
        if (in_home)
            strings_push(arena, &folders, in_home);
        strings_push(arena, &folders, arena_strdup(arena, here));
        if (!in_home)
            strings_push(arena, &folders, arena_printf(arena, "~/%s", basename(here)));
    }
    strings_push(arena, &folders, "~");
    return folders;
}

static void add_python(const struct description *d, struct strings *pythons, const char *path,
                       bool is_remote)
{
    if (!path || strings_contain(*pythons, path))
        return;
    strings_push(d->arena, pythons, path);
    const char *in_home = is_remote ? path_in_home(d, path) : NULL;
    if (in_home)
        strings_push(d->arena, pythons, in_home);
}

/* That of the environment that slicerun was installed in, or NULL. */
static const char *own_python(const struct description *d)
{
    return process_find(d->arena, arena_printf(d->arena, "%s/bin/python", d->call->install.prefix),
                        NULL);
}

static struct strings pythons_for(const struct description *d, bool is_remote)
{
    struct strings pythons = {0};
    add_python(d, &pythons, d->options.python, is_remote);
    if (d->options.python)
        return pythons;
    add_python(d, &pythons, env_get(d->call->env, CALLER_PYTHON_VARIABLE), is_remote);

    /* ssh activates no environment, so the one that is active here is looked for there too. */
    const char *active = process_find(d->arena, "python", env_get(d->call->env, "PATH"));
    if (is_remote && active && *active == '/' && !text_after(active, "/usr/") &&
        !text_after(active, "/bin/"))
        add_python(d, &pythons, active, is_remote);
    strings_extend(d->arena, &pythons, STRINGS("python", "python3"));
    add_python(d, &pythons, own_python(d), is_remote);
    return pythons;
}

/* The virtual TPU's compiler need not be in the job's own. */
static struct strings virtual_pythons(const struct description *d)
{
    struct strings wanted = {0};
    const char *named = env_get(d->call->env, COMPILER_VARIABLE);
    if (named) {
        strings_push(d->arena, &wanted, named);
        return wanted;
    }
    strings_extend(d->arena, &wanted, pythons_for(d, false));
    add_python(d, &wanted, own_python(d), false); /* slicerun[virtual] */
    /* In a checkout, `make env` puts one beside build/. */
    strings_extend(
        d->arena, &wanted,
        STRINGS("python", "python3",
                arena_printf(d->arena, "%s/../.venv/bin/python", d->call->install.prefix)));
    struct strings found = {0};
    for (size_t i = 0; i < wanted.count; i++) {
        const char *path = process_find(d->arena, wanted.items[i], env_get(d->call->env, "PATH"));
        if (path && !strings_contain(found, path))
            strings_push(d->arena, &found, path);
    }
    return found;
}

/* Where --sync would put this folder on a new host; nowhere if that would be all of a home. */
static struct strings folder_on_own_disk(const struct description *d)
{
    struct strings found = {0};
    struct strings remote = d->spec->remote_folders;
    for (size_t i = 0; i < remote.count; i++) {
        if (!text_is_empty(text_after(remote.items[i], "~/")))
            strings_push(d->arena, &found, remote.items[i]);
    }
    return found;
}

/* An environment within this folder is not copied with it. */
static void keep_python_here(struct description *d)
{
    const char *named = d->options.python;
    char here[PATH_MAX];
    if (named && *named != '/' && *named != '~' && strchr(named, '/') && getcwd(here, sizeof here))
        d->options.python = arena_printf(d->arena, "%s/%s", here, named);
}

void describe_paths(struct description *d)
{
    struct job_spec *spec = d->spec;
    spec->folders = folders_for(d, false);
    spec->remote_folders = folders_for(d, true);
    spec->remote_pythons = pythons_for(d, true);
    if (job_has_own_disks(spec) && !spec->dry_run) {
        keep_python_here(d);
        spec->folders = folder_on_own_disk(d);
    }
    spec->pythons = pythons_for(d, false);
    if (spec->virtual_type || spec->is_rehearsal)
        spec->virtual_pythons = virtual_pythons(d);
}

const char *describe_local_python(const struct description *description)
{
    struct strings pythons = description->spec->pythons;
    for (size_t i = 0; i < pythons.count; i++) {
        if (process_find(description->arena, pythons.items[i],
                         env_get(description->call->env, "PATH")))
            return pythons.items[i];
    }
    return description->options.python;
}
