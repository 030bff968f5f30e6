/* The only two changes that a sync makes to the current folder. Neither follows a link. */
#include "sync/receive.h"

#include "base/file.h"
#include "base/text.h"
#include "sync/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Opens the folder that holds `*path`, which is cut down to its last name. */
static int open_parent(char **path, bool creates)
{
    int folder = open(".", O_PATH | O_DIRECTORY | O_CLOEXEC);
    while (folder >= 0 && strchr(*path, '/')) {
        SCOPED_FD outer = folder;
        const char *name = strsep(path, "/");
        if (creates && mkdirat(outer, name, ACCESSPERMS) < 0 && errno != EEXIST)
            return -1;
        folder = openat(outer, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    }
    return folder;
}

int commit_delete(const char *path, struct error *err)
{
    SCOPED_ARENA arena = {0};
    bool is_folder = text_ends_with(path, "/");
    char *name = arena_strndup(&arena, path, strlen(path) - is_folder);
    SCOPED_FD parent = open_parent(&name, false);
    if (parent >= 0 && unlinkat(parent, name, is_folder ? AT_REMOVEDIR : 0) == 0)
        return 0;
    /* A racing sync or a running job has been there since we looked. */
    if (tree_is_gone(errno) || errno == ENOTEMPTY || errno == EBUSY)
        return 0;
    return error_errno(err, "cannot delete %s", path);
}

/* Python trusts its cached bytecode while a source keeps its size and its second. */
static int prepare_file(const struct entry *entry, const char *staged, int parent, const char *name)
{
    struct stat new;
    struct stat old;
    mode_t mask = umask(0);
    umask(mask);
    if (lstat(staged, &new) < 0 || chmod(staged, (entry->mode | S_IRUSR) & ACCESSPERMS & ~mask) < 0)
        return -1;
    if (fstatat(parent, name, &old, AT_SYMLINK_NOFOLLOW) < 0 || old.st_mtime < new.st_mtime)
        return 0;
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {.tv_sec = old.st_mtime + 1}};
    return utimensat(AT_FDCWD, staged, times, 0);
}

int commit_entry(const struct entry *entry, const char *staged, struct error *err)
{
    SCOPED_ARENA arena = {0};
    char *name = arena_strdup(&arena, entry->path);
    SCOPED_FD parent = open_parent(&name, true);
    if (parent < 0 ||
        (entry->link ? symlink(entry->link, staged) : prepare_file(entry, staged, parent, name)) <
            0 ||
        renameat(AT_FDCWD, staged, parent, name) < 0)
        return error_errno(err, "cannot write %s", entry->path);
    return 0;
}
