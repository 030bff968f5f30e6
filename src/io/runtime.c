#include "io/runtime.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

bool runtime_is_private(const char *folder)
{
    struct stat info;
    return lstat(folder, &info) == 0 && S_ISDIR(info.st_mode) && info.st_uid == geteuid() &&
           !(info.st_mode & (S_IRWXG | S_IRWXO));
}

const char *runtime_path(struct arena *arena, const char *root)
{
    return arena_printf(arena, "%s/tmp/slicerun-%u", root, geteuid());
}

const char *runtime_folder(struct arena *arena, const char *root, struct error *err)
{
    const char *path = runtime_path(arena, root);
    /* Never the root itself: a virtual host that has been removed must not come back. */
    mkdir(arena_printf(arena, "%s/tmp", root), 0700);
    if (mkdir(path, 0700) < 0 && errno != EEXIST) {
        error_errno(err, "cannot create the folder %s", path);
        return NULL;
    }
    if (runtime_is_private(path))
        return path;
    error_set(err, "%s is not private to you", path);
    return NULL;
}

/* Each key is one byte of a file that stays empty, so that no files pile up. */
int runtime_lock(const char *root, uint64_t key, enum runtime_lock_mode mode)
{
    SCOPED_ARENA arena = {0};
    struct error ignored;
    const char *folder = runtime_folder(&arena, root, &ignored);
    if (!folder) {
        errno = EPERM;
        return -1;
    }
    int fd = open(arena_printf(&arena, "%s/locks", folder), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    struct flock byte = {.l_type = mode == LOCK_SHARED ? F_RDLCK : F_WRLCK,
                         .l_start = (off_t)(key & (INT64_MAX >> 1)),
                         .l_len = 1};
    if (fd >= 0 && fcntl(fd, F_OFD_SETLK, &byte) < 0)
        fd_close(&fd);
    return fd;
}
