/* The files by which libtpu keeps a second process off the chips. */
#include "doctor/checkup/checkup.h"

#include "base/file.h"
#include "base/text.h"
#include "framework/packages/packages.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* The second is from newer releases. */
#define LOCK_PATHS(arena, root)                                                                    \
    STRINGS(arena_printf(arena, "%s/tmp/libtpu_lockfile", root),                                   \
            arena_printf(arena, "%s/tmp/libtpu_lock_%u", root, geteuid()))

static int open_lock(const char *path)
{
    return open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
}

/* This works for another user's file too, which cannot be opened. A line of the table is
 * "1: POSIX  ADVISORY  WRITE 4242 08:01:1317 0 EOF"; those of waiters have "->". */
static bool is_in_lock_table(struct arena *arena, const struct stat *file, int *pid)
{
    const char *id = arena_printf(arena, " %02x:%02x:%ju ", major(file->st_dev),
                                  minor(file->st_dev), (uintmax_t)file->st_ino);
    struct strings lines = packages_read_lines(arena, "/proc/locks");
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i];
        const char *found = strstr(line, id);
        if (!found || strstr(line, "->"))
            continue;
        const char *last_word = strrchr(arena_strndup(arena, line, (size_t)(found - line)), ' ');
        if (last_word)
            text_to_int(last_word + 1, 1, INT_MAX, pid);
        return true;
    }
    return false;
}

/* This sees a holder in another container too, which the table leaves out. */
static bool is_locked(int fd, int *pid)
{
    struct flock lock = {.l_type = F_WRLCK};
    if (fd < 0 || fcntl(fd, F_GETLK, &lock) < 0 || lock.l_type == F_UNLCK)
        return false;
    *pid = lock.l_pid;
    return true;
}

struct lock_file *lock_files_find(struct arena *arena, const char *root, size_t *count)
{
    struct strings paths = LOCK_PATHS(arena, root);
    struct lock_file *locks = arena_array(arena, paths.count, sizeof *locks);
    *count = 0;
    for (size_t i = 0; i < paths.count; i++) {
        struct stat file;
        if (lstat(paths.items[i], &file) < 0)
            continue;
        SCOPED_FD fd = open_lock(paths.items[i]);
        int pid = 0;
        struct lock_file *lock = &locks[(*count)++];
        *lock = (struct lock_file){.path = paths.items[i],
                                   .owner = holders_user_name(arena, file.st_uid),
                                   .is_usable = fd >= 0};
        lock->is_held = is_locked(fd, &pid) || is_in_lock_table(arena, &file, &pid);
        if (pid > 0)
            holders_describe(arena, pid, lock->path, &lock->holder);
    }
    return locks;
}

static bool is_still_at(int fd, const char *path)
{
    struct stat opened;
    struct stat named;
    return fstat(fd, &opened) == 0 && lstat(path, &named) == 0 && opened.st_dev == named.st_dev &&
           opened.st_ino == named.st_ino;
}

void lock_files_remove_stale(const char *root)
{
    SCOPED_ARENA arena = {0};
    struct strings paths = LOCK_PATHS(&arena, root);
    for (size_t i = 0; i < paths.count; i++) {
        SCOPED_FD fd = open_lock(paths.items[i]);
        /* The two kinds of lock do not see each other. */
        if (fd >= 0 && lockf(fd, F_TLOCK, 0) == 0 && flock(fd, LOCK_EX | LOCK_NB) == 0 &&
            is_still_at(fd, paths.items[i]))
            unlink(paths.items[i]);
    }
}
