#include "rehearse/shadow/tree.h"

#include "base/compiler.h"
#include "wire/shadow_files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_TURNS = 256, LISTING_BYTES = 2048, COPY_BYTES = 1 << 30 };

/* Read once, so that a program that clears its environment keeps its view. */
static char shadow[PATH_MAX];
static char journal[PATH_MAX];
static char open_paths[4 * PATH_MAX];

static bool join(char *out, const char *first, const char *second, const char *third)
{
    if (snprintf(out, PATH_MAX, "%s%s%s", first, second, third) < PATH_MAX)
        return true;
    *out = '\0';
    return false;
}

__attribute__((constructor(101))) static void find_shadow(void)
{
    const char *folder = getenv(GUARD_VARIABLE);
    const char *paths = getenv(GUARD_OPEN_VARIABLE);
    if (folder && paths && join(journal, folder, "/", GUARD_JOURNAL)) {
        snprintf(open_paths, sizeof open_paths, "%s", paths);
        join(shadow, folder, "/", GUARD_SHADOW);
    }
}

static void restore_errno(const int *saved)
{
    errno = *saved;
}

#define KEEP_ERRNO                                                                                 \
    UNUSED SCOPED(restore_errno)                                                                   \
    int saved_errno = errno

static int open_raw(const char *path, int flags, mode_t mode)
{
    return (int)syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC, mode);
}

static bool read_link(const char *path, char *target)
{
    long size = syscall(SYS_readlinkat, AT_FDCWD, path, target, PATH_MAX - 1);
    target[size < 0 ? 0 : size] = '\0';
    return size > 0;
}

/* 0 if there is nothing. */
static mode_t mode_of(const char *path)
{
    struct stat info;
    return syscall(SYS_newfstatat, AT_FDCWD, path, &info, 0) == 0 ? info.st_mode : 0;
}

/* What a link's target stands for, or NULL if the link is no placeholder. The root is "". */
static const char *original_of(const char *target)
{
    bool is_ours = strncmp(target, PLACEHOLDER, strlen(PLACEHOLDER)) == 0;
    return is_ours ? target + strlen(PLACEHOLDER) : NULL;
}

static bool is_within(const char *path, const char *folder, size_t length)
{
    return length > 0 && strncmp(path, folder, length) == 0 &&
           (path[length] == '/' || !path[length]);
}

static bool is_kernels(const char *path)
{
    return is_within(path, "/proc", strlen("/proc")) || is_within(path, "/sys", strlen("/sys")) ||
           (is_within(path, "/dev", strlen("/dev")) &&
            !is_within(path, "/dev/shm", strlen("/dev/shm")));
}

static bool is_open(const char *path)
{
    for (const char *line = open_paths; *line; line += strspn(line, "\n")) {
        size_t length = strcspn(line, "\n");
        if (is_within(path, line, length))
            return true;
        line += length;
    }
    return is_kernels(path);
}

const char *tree_outer_name(const char *path)
{
    size_t length = strlen(shadow);
    if (!is_within(path, shadow, length))
        return path;
    return path[length] ? path + length : "/";
}

static bool make_absolute(int at, const char *path, char *out)
{
    if (*path == '/')
        return join(out, tree_outer_name(path), "", "");
    char link[sizeof "/proc/self/fd/2147483647"] = "/proc/self/cwd";
    if (at != AT_FDCWD)
        snprintf(link, sizeof link, "/proc/self/fd/%d", at);
    char folder[PATH_MAX];
    return read_link(link, folder) && *folder == '/' &&
           join(out, tree_outer_name(folder), "/", path);
}

struct place {
    char seen[PATH_MAX]; /* its name for the program, without links */
    char *actual;        /* where it is */
    bool has_parent;
};

enum walk { WALK_FAILED, WALK_DONE, WALK_AGAIN };

static bool append(char *path, const char *text, size_t length)
{
    size_t end = strlen(path);
    if (end + length >= PATH_MAX)
        return false;
    memcpy(path + end, text, length);
    path[end + length] = '\0';
    return true;
}

/* Rewrites `path` as `seen`, with `target` for its last part, and then `rest`. */
static enum walk turn(char *path, char *seen, const char *target, const char *rest)
{
    char *end = *target == '/' ? seen : strrchr(seen, '/');
    if (end)
        *end = '\0';
    bool fits = append(seen, "/", 1) && append(seen, target, strlen(target)) &&
                append(seen, rest, strlen(rest));
    return fits && join(path, seen, "", "") ? WALK_AGAIN : WALK_FAILED;
}

/* Goes down `path`. At a link or "..", it rewrites `path` to be walked again. */
static enum walk walk(char *path, bool follows, struct place *place)
{
    char target[PATH_MAX];
    *place->seen = '\0';
    join(place->actual, read_link(shadow, target) ? "" : shadow, "", "");
    for (const char *rest = path; rest[strspn(rest, "/")];) {
        const char *name = rest + strspn(rest, "/") - 1; /* with its slash */
        size_t length = 1 + strcspn(name + 1, "/");
        rest = name + length;
        if (is_within(name, "/.", strlen("/.")))
            continue;
        if (is_within(name, "/..", strlen("/..")))
            return turn(path, place->seen, "", rest);
        if (!append(place->seen, name, length) || !append(place->actual, name, length))
            return WALK_FAILED;
        bool is_link = read_link(place->actual, target);
        if (is_link && original_of(target)) {
            join(place->actual, original_of(target), "", "");
        } else if (is_link && (*rest || follows)) {
            return turn(path, place->seen, target, rest);
        } else if (!is_link && errno != EINVAL && rest[strspn(rest, "/")]) {
            place->has_parent = false;
            return append(place->actual, rest, strlen(rest)) ? WALK_DONE : WALK_FAILED;
        }
    }
    return WALK_DONE;
}

static bool locate(int at, const char *path, bool follows, struct place *place)
{
    char whole[PATH_MAX];
    if (!*shadow || !path || !*path || !make_absolute(at, path, whole))
        return false;
    place->has_parent = true;
    enum walk result = WALK_AGAIN;
    for (int turns = 0; turns < MAX_TURNS && result == WALK_AGAIN; turns++) {
        /* The kernel's links are no paths, and a virtual host has its own files there. */
        if (is_kernels(whole + strspn(whole, "/") - 1))
            return join(place->seen, "/", whole + strspn(whole, "/"), "") &&
                   join(place->actual, place->seen, "", "");
        result = walk(whole, follows, place);
    }
    if (!*place->actual)
        join(place->actual, "/", "", "");
    return result == WALK_DONE;
}

const char *tree_find(int at, const char *path, bool follows, char *room)
{
    KEEP_ERRNO;
    bool is_untouched = read_link(shadow, room);
    struct place place;
    place.actual = room;
    return !is_untouched && locate(at, path, follows, &place) ? room : path;
}

bool tree_is_original(int at, const char *path, bool follows)
{
    KEEP_ERRNO;
    char room[PATH_MAX];
    struct place place;
    place.actual = room;
    return locate(at, path, follows, &place) && !is_open(place.seen) &&
           tree_outer_name(room) == room && mode_of(room);
}

bool tree_is_open(int at, const char *path)
{
    KEEP_ERRNO;
    char room[PATH_MAX];
    struct place place;
    place.actual = room;
    return !locate(at, path, false, &place) || is_open(place.seen);
}

/* Calls `visit` with the path of each entry. `folder` has room for them, and is left as it was. */
static void list(char *folder, void (*visit)(char *path, const char *context), const char *context)
{
    int fd = open_raw(*folder ? folder : "/", O_RDONLY | O_DIRECTORY, 0);
    if (fd < 0)
        return;
    size_t end = strlen(folder);
    _Alignas(struct dirent64) char entries[LISTING_BYTES];
    for (long size; (size = syscall(SYS_getdents64, fd, entries, sizeof entries)) > 0;) {
        const struct dirent64 *entry;
        for (long i = 0; i < size; i += entry->d_reclen) {
            entry = (const struct dirent64 *)&entries[i];
            const char *name = entry->d_name;
            if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0 && append(folder, "/", 1) &&
                append(folder, name, strlen(name)))
                visit(folder, context);
            folder[end] = '\0';
        }
    }
    close(fd);
}

/* A real link is copied, so that no placeholder stands for one. */
static void add_placeholder(char *original, const char *twin)
{
    char target[PATH_MAX];
    char path[PATH_MAX];
    if ((read_link(original, target) || join(target, PLACEHOLDER, original, "")) &&
        join(path, twin, strrchr(original, '/'), ""))
        syscall(SYS_symlinkat, target, AT_FDCWD, path);
}

/* Readers take no lock, so they must find either the placeholder or its whole replacement. */
static void put_in_place(const char *draft, const char *path)
{
    if (syscall(SYS_renameat2, AT_FDCWD, draft, AT_FDCWD, path, RENAME_EXCHANGE) == 0) {
        syscall(SYS_unlinkat, AT_FDCWD, draft, 0);
    } else {
        syscall(SYS_unlinkat, AT_FDCWD, path, 0);
        syscall(SYS_renameat2, AT_FDCWD, draft, AT_FDCWD, path, 0);
    }
}

static void copy_file(const char *original, const char *copy, mode_t mode, bool with_contents)
{
    int to = open_raw(copy, O_WRONLY | O_CREAT | O_EXCL, mode & ACCESSPERMS);
    int from = with_contents ? open_raw(original, O_RDONLY, 0) : -1;
    while (from >= 0 && sendfile(to, from, NULL, COPY_BYTES) > 0)
        continue;
    if (from >= 0)
        close(from);
    if (to >= 0)
        close(to);
}

/* If `path` is a placeholder, replaces it with as much of a copy as the change needs. */
static void take_over(const char *path, enum change change)
{
    char target[PATH_MAX];
    char draft[PATH_MAX];
    char number[sizeof "2147483647"];
    snprintf(number, sizeof number, "%d", getpid());
    if (!read_link(path, target) || !original_of(target) || !join(draft, shadow, "-", number))
        return;
    mode_t mode = mode_of(path);
    memmove(target, original_of(target), strlen(original_of(target)) + 1);
    if (S_ISDIR(mode)) {
        syscall(SYS_mkdirat, AT_FDCWD, draft, (mode & ACCESSPERMS) | S_IRWXU);
        list(target, add_placeholder, draft);
    } else if (S_ISREG(mode) && change >= CHANGE_EDIT) {
        copy_file(target, draft, mode, change == CHANGE_EDIT);
    } else {
        return;
    }
    put_in_place(draft, path);
}

/* An open folder is known by its real path, so one that moves can keep no real folder in it. */
static void take_over_tree(char *path, UNUSED const char *context)
{
    take_over(path, CHANGE_MOVE);
    char first;
    if (syscall(SYS_readlinkat, AT_FDCWD, path, &first, 1) < 0)
        list(path, take_over_tree, NULL);
}

static void take_over_parents(char *path)
{
    char *seen = path + strlen(shadow);
    char twin[PATH_MAX] = "";
    for (char *slash = seen; slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (*twin && !mode_of(path)) /* its parent may be entered, but not listed */
            add_placeholder(seen, twin);
        take_over(path, CHANGE_CREATE);
        join(twin, path, "", "");
        *slash = '/';
    }
}

static void record(int fd, char kind, const char *path)
{
    char line[PATH_MAX + 2];
    int size = snprintf(line, sizeof line, "%c%.*s\n", kind, PATH_MAX - 1, path);
    syscall(SYS_write, fd, line, size);
}

void tree_record(char kind, const char *path)
{
    int fd = open_raw(journal, O_WRONLY | O_APPEND, 0);
    if (fd >= 0) {
        record(fd, kind, path);
        close(fd);
    }
}

const char *tree_claim(int at, const char *path, enum change change, char *room)
{
    KEEP_ERRNO;
    struct place place;
    place.actual = room;
    if (!locate(at, path, change >= CHANGE_EDIT, &place))
        return path;
    if (is_open(place.seen) || !place.has_parent || (change == CHANGE_CREATE && mode_of(room)))
        return room;
    bool is_removal = change == CHANGE_REMOVE || change == CHANGE_MOVE;
    int lock = open_raw(journal, O_WRONLY | O_APPEND, 0);
    if (lock < 0)
        return path;
    while (flock(lock, LOCK_EX) < 0 && errno == EINTR)
        continue;
    bool fits = join(room, shadow, place.seen, "");
    if (fits && *place.seen) {
        take_over_parents(room);
        if (change == CHANGE_MOVE)
            take_over_tree(room, NULL);
        else
            take_over(room, change);
        record(lock, is_removal ? JOURNAL_REMOVED : JOURNAL_WRITTEN, place.seen);
    }
    flock(lock, LOCK_UN); /* a fork may share the descriptor */
    close(lock);
    return room;
}
