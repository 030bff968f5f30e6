/* The copies of slicerun that launchers leave on a host. docs/hosts.md gives their bounds. */
#include "hosts/route/route.h"

#include "base/file.h"
#include "base/message.h"
#include "base/prune.h"
#include "base/text.h"
#include "io/install.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { IDLE_COPIES = 3, IDLE_BYTES = 256 << 20, HASH_DIGITS = 16, ABANDONED_SECONDS = 3600 };

/* NULL unless the name starts with a hash. */
static const char *after_hash(const char *name)
{
    return strspn(name, "0123456789abcdef") == HASH_DIGITS ? name + HASH_DIGITS : NULL;
}

static int open_executable(const char *copy)
{
    SCOPED_ARENA arena = {0};
    return open(arena_printf(&arena, "%s/bin/slicerun", copy), O_RDONLY | O_CLOEXEC);
}

static bool is_idle(UNUSED void *context, const char *path, const char *name)
{
    const char *suffix = after_hash(name);
    struct stat info;
    if (!suffix || lstat(path, &info) < 0 || !S_ISDIR(info.st_mode))
        return false;
    if (*suffix) /* one that is being unpacked, or whose connection broke meanwhile */
        return *suffix == '.' && strlen(suffix) == strlen(".XXXXXX") &&
               time(NULL) - info.st_mtime > ABANDONED_SECONDS;
    SCOPED_FD fd = open_executable(path);
    struct flock lock = {.l_type = F_WRLCK};
    return fd < 0 || (fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_UNLCK);
}

/* Half a copy under its own name could be neither run nor replaced. */
static void remove_copy(const char *path)
{
    SCOPED_ARENA arena = {0};
    if (strchr(strrchr(path, '/'), '.')) {
        folder_remove(path);
        return;
    }
    const char *aside = arena_printf(&arena, "%s.%06x", path, (unsigned)getpid());
    if (rename(path, aside) == 0)
        folder_remove(aside);
}

static bool is_sound(struct arena *arena, const struct install *install)
{
    struct bundle bundle;
    struct error ignored;
    return bundle_create(arena, install, &bundle, &ignored) == 0 &&
           text_ends_with(install->prefix, bundle.hash) && access(install->probe, X_OK) == 0;
}

void copies_tend(bool is_agent)
{
    SCOPED_ARENA arena = {0};
    struct install install;
    struct error ignored;
    if (install_find(&arena, &install, &ignored) < 0)
        return;
    const char *folder = dirname(arena_strdup(&arena, install.prefix));
    if (!text_equal(after_hash(basename(arena_strdup(&arena, install.prefix))), ""))
        return;
    /* Any part of the usual path may be a link to elsewhere. */
    const char *home = getenv("HOME");
    struct stat here;
    struct stat usual;
    if (!home || stat(arena_printf(&arena, "%s" COPIES_FOLDER, home), &usual) < 0 ||
        stat(folder, &here) < 0 || here.st_dev != usual.st_dev || here.st_ino != usual.st_ino)
        return;

    if (is_agent && !is_sound(&arena, &install)) {
        say("the copy of slicerun in ~" COPIES_FOLDER " is damaged");
        exit(EXIT_FAILURE);
    }
    int fd = open_executable(install.prefix); /* stays open */
    if (fd < 0 || fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK}) < 0)
        return;
    utimensat(AT_FDCWD, install.prefix, NULL, 0);
    folder_prune(folder, &(struct prune_rule){.max_count = IDLE_COPIES,
                                              .max_bytes = IDLE_BYTES,
                                              .may_remove = is_idle,
                                              .remove = remove_copy});
}
