#include "virtual/pod/disks.h"

#include "base/file.h"
#include "base/prune.h"
#include "base/text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#define PREFIX "pod-"

/* The name of a socket has room for about a hundred bytes, so TMPDIR is a short link. */
#define TEMPORARY_LINK "scratch"

enum { KEPT_PODS = 10 };

#define KEPT_BYTES (INT64_C(4) << 30)

static int lock_folder(const char *folder, int how)
{
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd >= 0 && flock(fd, how) < 0)
        fd_close(&fd);
    return fd;
}

static bool is_unused(UNUSED void *context, const char *path, const char *name)
{
    SCOPED_FD lock = text_after(name, PREFIX) ? lock_folder(path, LOCK_EX | LOCK_NB) : -1;
    return lock >= 0;
}

const char *disks_home(struct arena *arena, const struct disks *disks, int worker)
{
    return arena_printf(arena, "%s/worker-%d/home", disks->folder, worker);
}

static const char *temporary_folder(struct arena *arena, const struct disks *disks, int worker)
{
    return arena_printf(arena, "%s/worker-%d/tmp", disks->folder, worker);
}

static int create_folder(struct arena *arena, struct env env, struct disks *disks,
                         struct error *err)
{
    const char *parent =
        env_xdg_path(arena, env, "XDG_STATE_HOME", ".local/state", "slicerun/disks");
    if (!parent)
        return error_set(err, "neither XDG_STATE_HOME nor HOME names a folder");
    if (folder_create(parent, err) < 0)
        return -1;
    /* Pods take turns, or one could remove another's folder before it is locked. */
    SCOPED_FD turn = lock_folder(arena_printf(arena, "%s/.", parent), LOCK_EX);
    folder_prune(parent, &(struct prune_rule){.max_count = KEPT_PODS,
                                              .max_bytes = KEPT_BYTES,
                                              .may_remove = is_unused});
    disks->folder = mkdtemp(arena_printf(arena, "%s/" PREFIX "XXXXXX", parent));
    if (!disks->folder)
        return error_errno(err, "cannot create a folder in %s", parent);
    disks->lock = lock_folder(disks->folder, LOCK_SH);
    return 0;
}

int disks_create(struct arena *arena, struct env env, int hosts, struct disks *disks,
                 struct error *err)
{
    if (create_folder(arena, env, disks, err) < 0)
        return error_hint(err, "set XDG_STATE_HOME to a folder that can hold the hosts' disks");
    for (int worker = 0; worker < hosts; worker++) {
        if (folder_create(disks_home(arena, disks, worker), err) < 0 ||
            folder_create(temporary_folder(arena, disks, worker), err) < 0)
            return -1;
    }
    return 0;
}

void disks_release(struct disks *disks)
{
    if (disks->folder)
        fd_close(&disks->lock);
}

int disks_attach(const struct disks *disks, int worker, const char *host_folder, struct error *err)
{
    SCOPED_ARENA arena = {0};
    const char *link = arena_printf(&arena, "%s/" TEMPORARY_LINK, host_folder);
    if (symlink(temporary_folder(&arena, disks, worker), link) < 0)
        return error_errno(err, "cannot create %s", link);
    return 0;
}

void disks_set_variables(struct arena *arena, const struct disks *disks, int worker,
                         const char *host_folder, struct env inherited, struct env *env)
{
    env_set(arena, env, "HOME", disks_home(arena, disks, worker));
    env_set(arena, env, "TMPDIR", arena_printf(arena, "%s/" TEMPORARY_LINK, host_folder));
    /* Real hosts would each have installed the packages, and downloaded the models. */
    const char *home = env_get(inherited, "HOME");
    if (home && !env_get(inherited, "PYTHONUSERBASE"))
        env_set(arena, env, "PYTHONUSERBASE", arena_printf(arena, "%s/.local", home));
    if (home && !env_get(inherited, "XDG_CACHE_HOME"))
        env_set(arena, env, "XDG_CACHE_HOME", arena_printf(arena, "%s/.cache", home));
}
