/* libc's functions that take a path, led into the shadow.
 *
 * This is what lets a script go on as if it had saved. It is not what protects the user's files: a
 * program that goes round libc is stopped by the kernel. See rehearse/guard/confine.h. */
#include "rehearse/shadow/tree.h"
#include "virtual/preload/wrap.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define HERE AT_FDCWD
#define FOLLOWS(flags) (!((flags) & AT_SYMLINK_NOFOLLOW))

#define READS(type, name, parameters, arguments, at, follows)                                      \
    WRAP_PATH_AS(type, name, parameters, arguments, tree_find(at, path, follows, room))

#define CHANGES(name, parameters, arguments, at, change)                                           \
    WRAP_PATH_AS(int, name, parameters, arguments, tree_claim(at, path, change, room))

/* An original's mode, owner and times are not worth a copy of it. */
#define ADJUSTS(name, parameters, arguments, at, follows)                                          \
    WRAPPER(int, name, parameters)                                                                 \
    {                                                                                              \
        FIND_NEXT(name);                                                                           \
        if (tree_is_original(at, path, follows))                                                   \
            return 0;                                                                              \
        char room[PATH_MAX];                                                                       \
        path = tree_find(at, path, follows, room);                                                 \
        return next arguments;                                                                     \
    }

static const char *for_open(int at, const char *path, int flags, char *room)
{
    if ((flags & O_CREAT) && (flags & O_EXCL))
        return tree_claim(at, path, CHANGE_CREATE, room);
    if ((flags & O_ACCMODE) != O_RDONLY || (flags & (O_CREAT | O_TRUNC)))
        return tree_claim(at, path, flags & O_TRUNC ? CHANGE_OVERWRITE : CHANGE_EDIT, room);
    return tree_find(at, path, !(flags & O_NOFOLLOW), room);
}

static const char *for_stream(const char *path, const char *mode, char *room)
{
    int flags = *mode == 'w' ? O_TRUNC : O_RDONLY;
    if (*mode == 'a' || strchr(mode, '+'))
        flags |= O_RDWR;
    return for_open(HERE, path, strchr(mode, 'x') ? O_CREAT | O_EXCL : flags, room);
}

#define OPENS(name, parameters, arguments, at)                                                     \
    WRAP_OPEN_AS(name, parameters, arguments, for_open(at, path, flags, room))

/* libc fills in the pattern's last part, which the caller must get to see. */
static void return_name(char *pattern, const char *made)
{
    const char *slash = strrchr(pattern, '/');
    size_t length = strlen(slash ? slash + 1 : pattern);
    memmove(pattern + strlen(pattern) - length, made + strlen(made) - length, length);
}

#define NAMES(name, parameters, arguments)                                                         \
    WRAPPER(int, name, parameters)                                                                 \
    {                                                                                              \
        FIND_NEXT(name);                                                                           \
        char room[PATH_MAX];                                                                       \
        char *path = tree_claim(HERE, pattern, CHANGE_CREATE, room) == room ? room : pattern;      \
        int fd = next arguments;                                                                   \
        return_name(pattern, path);                                                                \
        return fd;                                                                                 \
    }

/* A placeholder must not show as a link. Told nothing, the caller asks lstat. */
#define LISTS(name, type)                                                                          \
    WRAPPER(struct type *, name, (DIR * folder))                                                   \
    {                                                                                              \
        FIND_NEXT(name);                                                                           \
        struct type *entry = next(folder);                                                         \
        if (entry && entry->d_type == DT_LNK)                                                      \
            entry->d_type = DT_UNKNOWN;                                                            \
        return entry;                                                                              \
    }

/* clang-format off */
OPENS(open, (const char *path, int flags, ...), (path, flags, mode), HERE)
OPENS(open64, (const char *path, int flags, ...), (path, flags, mode), HERE)
OPENS(openat, (int at, const char *path, int flags, ...), (at, path, flags, mode), at)
OPENS(openat64, (int at, const char *path, int flags, ...), (at, path, flags, mode), at)
WRAP_PATH_AS(int, __open_2, (const char *path, int flags), (path, flags), for_open(HERE, path, flags, room))
WRAP_PATH_AS(int, __open64_2, (const char *path, int flags), (path, flags), for_open(HERE, path, flags, room))
WRAP_PATH_AS(int, __openat_2, (int at, const char *path, int flags), (at, path, flags), for_open(at, path, flags, room))
WRAP_PATH_AS(int, __openat64_2, (int at, const char *path, int flags), (at, path, flags), for_open(at, path, flags, room))
WRAP_PATH_AS(FILE *, fopen, (const char *path, const char *mode), (path, mode), for_stream(path, mode, room))
WRAP_PATH_AS(FILE *, fopen64, (const char *path, const char *mode), (path, mode), for_stream(path, mode, room))
WRAP_PATH_AS(FILE *, freopen, (const char *path, const char *mode, FILE *file), (path, mode, file), for_stream(path, mode, room))
WRAP_PATH_AS(FILE *, freopen64, (const char *path, const char *mode, FILE *file), (path, mode, file), for_stream(path, mode, room))

READS(DIR *, opendir, (const char *path), (path), HERE, true)
READS(int, scandir, (const char *path, void *out, void *filter, void *order), (path, out, filter, order), HERE, true)
READS(int, scandir64, (const char *path, void *out, void *filter, void *order), (path, out, filter, order), HERE, true)
READS(int, chdir, (const char *path), (path), HERE, true)
READS(int, execv, (const char *path, char *const *argv), (path, argv), HERE, true)
READS(int, execve, (const char *path, char *const *argv, char *const *env), (path, argv, env), HERE, true)
READS(int, access, (const char *path, int mode), (path, mode), HERE, true)
READS(int, euidaccess, (const char *path, int mode), (path, mode), HERE, true)
READS(int, faccessat, (int at, const char *path, int mode, int flags), (at, path, mode, flags), at, FOLLOWS(flags))
READS(ssize_t, readlink, (const char *path, char *to, size_t size), (path, to, size), HERE, false)
READS(ssize_t, readlinkat, (int at, const char *path, char *to, size_t size), (at, path, to, size), at, false)
READS(int, stat, (const char *path, void *info), (path, info), HERE, true)
READS(int, stat64, (const char *path, void *info), (path, info), HERE, true)
READS(int, lstat, (const char *path, void *info), (path, info), HERE, false)
READS(int, lstat64, (const char *path, void *info), (path, info), HERE, false)
READS(int, fstatat, (int at, const char *path, void *info, int flags), (at, path, info, flags), at, FOLLOWS(flags))
READS(int, fstatat64, (int at, const char *path, void *info, int flags), (at, path, info, flags), at, FOLLOWS(flags))
READS(int, statx, (int at, const char *path, int flags, unsigned mask, void *info), (at, path, flags, mask, info), at, FOLLOWS(flags))
READS(int, statfs, (const char *path, void *info), (path, info), HERE, true)
READS(int, statfs64, (const char *path, void *info), (path, info), HERE, true)
READS(int, statvfs, (const char *path, void *info), (path, info), HERE, true)
READS(int, statvfs64, (const char *path, void *info), (path, info), HERE, true)
READS(ssize_t, listxattr, (const char *path, char *to, size_t size), (path, to, size), HERE, true)
READS(ssize_t, llistxattr, (const char *path, char *to, size_t size), (path, to, size), HERE, false)
READS(ssize_t, getxattr, (const char *path, const char *key, void *to, size_t size), (path, key, to, size), HERE, true)
READS(ssize_t, lgetxattr, (const char *path, const char *key, void *to, size_t size), (path, key, to, size), HERE, false)
LISTS(readdir, dirent)
LISTS(readdir64, dirent64)

CHANGES(creat, (const char *path, mode_t mode), (path, mode), HERE, CHANGE_OVERWRITE)
CHANGES(creat64, (const char *path, mode_t mode), (path, mode), HERE, CHANGE_OVERWRITE)
CHANGES(truncate, (const char *path, off_t size), (path, size), HERE, CHANGE_EDIT)
CHANGES(truncate64, (const char *path, off64_t size), (path, size), HERE, CHANGE_EDIT)
CHANGES(mkdir, (const char *path, mode_t mode), (path, mode), HERE, CHANGE_CREATE)
CHANGES(mkdirat, (int at, const char *path, mode_t mode), (at, path, mode), at, CHANGE_CREATE)
CHANGES(mkfifo, (const char *path, mode_t mode), (path, mode), HERE, CHANGE_CREATE)
CHANGES(symlink, (const char *target, const char *path), (target, path), HERE, CHANGE_CREATE)
CHANGES(symlinkat, (const char *target, int at, const char *path), (target, at, path), at, CHANGE_CREATE)
CHANGES(unlink, (const char *path), (path), HERE, CHANGE_REMOVE)
CHANGES(unlinkat, (int at, const char *path, int flags), (at, path, flags), at, CHANGE_REMOVE)
CHANGES(rmdir, (const char *path), (path), HERE, CHANGE_REMOVE)
CHANGES(remove, (const char *path), (path), HERE, CHANGE_REMOVE)

NAMES(mkstemp, (char *pattern), (path))
NAMES(mkstemp64, (char *pattern), (path))
NAMES(mkostemp, (char *pattern, int flags), (path, flags))
NAMES(mkostemp64, (char *pattern, int flags), (path, flags))
NAMES(mkstemps, (char *pattern, int suffix), (path, suffix))
NAMES(mkstemps64, (char *pattern, int suffix), (path, suffix))

ADJUSTS(chmod, (const char *path, mode_t mode), (path, mode), HERE, true)
ADJUSTS(fchmodat, (int at, const char *path, mode_t mode, int flags), (at, path, mode, flags), at, FOLLOWS(flags))
ADJUSTS(chown, (const char *path, uid_t user, gid_t group), (path, user, group), HERE, true)
ADJUSTS(lchown, (const char *path, uid_t user, gid_t group), (path, user, group), HERE, false)
ADJUSTS(fchownat, (int at, const char *path, uid_t user, gid_t group, int flags), (at, path, user, group, flags), at, FOLLOWS(flags))
ADJUSTS(utime, (const char *path, const void *times), (path, times), HERE, true)
ADJUSTS(utimes, (const char *path, const void *times), (path, times), HERE, true)
ADJUSTS(utimensat, (int at, const char *path, const void *times, int flags), (at, path, times, flags), at, FOLLOWS(flags))
ADJUSTS(setxattr, (const char *path, const char *key, const void *value, size_t size, int flags), (path, key, value, size, flags), HERE, true)
ADJUSTS(lsetxattr, (const char *path, const char *key, const void *value, size_t size, int flags), (path, key, value, size, flags), HERE, false)

/* Programs built for glibc before 2.33 call these. The virtual host's library has the next ones. */
READS(int, __xstat, (int version, const char *path, void *info), (version, path, info), HERE, true)
READS(int, __xstat64, (int version, const char *path, void *info), (version, path, info), HERE, true)
READS(int, __lxstat, (int version, const char *path, void *info), (version, path, info), HERE, false)
READS(int, __lxstat64, (int version, const char *path, void *info), (version, path, info), HERE, false)

#define OLD_STAT_AT(name)                                                                          \
    WRAPPER(int, name, (UNUSED int version, int at, const char *path, void *info, int flags))      \
    {                                                                                              \
        char room[PATH_MAX];                                                                       \
        path = tree_find(at, path, FOLLOWS(flags), room);                                          \
        return (int)syscall(SYS_newfstatat, at, path, info, flags);                                \
    }

OLD_STAT_AT(__fxstatat)
OLD_STAT_AT(__fxstatat64)
/* clang-format on */

WRAPPER(char *, mkdtemp, (char *pattern))
{
    FIND_NEXT(mkdtemp);
    char room[PATH_MAX];
    const char *made =
        next(tree_claim(HERE, pattern, CHANGE_CREATE, room) == room ? room : pattern);
    if (made)
        return_name(pattern, made);
    return made ? pattern : NULL;
}

WRAPPER(int, renameat2, (int from_at, const char *from, int to_at, const char *to, unsigned flags))
{
    if (tree_is_open(to_at, to) && !tree_is_open(from_at, from)) {
        errno = EXDEV; /* no placeholder may leave the shadow, so the caller must copy */
        return -1;
    }
    char rooms[2][PATH_MAX];
    from = tree_claim(from_at, from, CHANGE_MOVE, rooms[0]);
    to = tree_claim(to_at, to, CHANGE_REPLACE, rooms[1]);
    return (int)syscall(SYS_renameat2, from_at, from, to_at, to, flags);
}

WRAPPER(int, renameat, (int from_at, const char *from, int to_at, const char *to))
{
    return wrap_renameat2(from_at, from, to_at, to, 0);
}

WRAPPER(int, rename, (const char *from, const char *to))
{
    return wrap_renameat2(HERE, from, HERE, to, 0);
}

WRAPPER(int, linkat, (int from_at, const char *from, int to_at, const char *to, int flags))
{
    char rooms[2][PATH_MAX];
    from = tree_claim(from_at, from, CHANGE_EDIT, rooms[0]);
    to = tree_claim(to_at, to, CHANGE_CREATE, rooms[1]);
    return (int)syscall(SYS_linkat, from_at, from, to_at, to, flags);
}

WRAPPER(int, link, (const char *from, const char *to))
{
    return wrap_linkat(HERE, from, HERE, to, 0);
}

static char *rename_outward(char *path)
{
    if (path) {
        const char *outer = tree_outer_name(path);
        memmove(path, outer, strlen(outer) + 1);
    }
    return path;
}

WRAPPER(char *, getcwd, (char *out, size_t size))
{
    FIND_NEXT(getcwd);
    return rename_outward(next(out, size));
}

/* dlsym may find the version that cannot allocate. */
WRAPPER(char *, realpath, (const char *path, char *out))
{
    FIND_NEXT(realpath);
    char room[PATH_MAX];
    char found[PATH_MAX];
    if (!rename_outward(next(tree_find(HERE, path, true, room), found)))
        return NULL;
    return out ? memcpy(out, found, strlen(found) + 1) : strdup(found);
}
