#include "survey/compile_cache.h"

#include "base/file.h"
#include "base/prune.h"
#include "base/text.h"
#include "io/install.h"
#include "wire/cache_variables.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define FOLDER "slicerun/compiled-1" /* the number is the version of its layout */

enum {
    MAX_ENTRIES = 10000,
    MIN_FREE_BYTES = 1 << 30, /* the last of a disk is better spent on a checkpoint */
};

static const char *find_folder(struct arena *arena, struct error *err)
{
    const char *caches = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME");
    if (caches && *caches == '/')
        return arena_printf(arena, "%s/" FOLDER, caches);
    if (home && *home == '/')
        return arena_printf(arena, "%s/.cache/" FOLDER, home);
    error_set(err, "neither XDG_CACHE_HOME nor HOME names a folder");
    return NULL;
}

/* Whoever can write an entry can run code in the job. */
static int check_private(const char *folder, struct error *err)
{
    struct stat info;
    if (stat(folder, &info) < 0 || access(folder, R_OK | W_OK | X_OK) < 0)
        return error_errno(err, "cannot write to %s", folder);
    if (!S_ISDIR(info.st_mode) || info.st_uid != geteuid() || (info.st_mode & (S_IRWXG | S_IRWXO)))
        return error_set(err, "%s is not a folder that is private to you", folder);
    return 0;
}

static int check_room(const char *folder, struct error *err)
{
    struct statvfs disk;
    if (statvfs(folder, &disk) < 0 || disk.f_blocks == 0) /* some file systems do not say */
        return 0;
    int64_t free_bytes = (int64_t)(disk.f_bavail * disk.f_frsize);
    if (free_bytes >= MIN_FREE_BYTES)
        return 0;
    return error_set(err, "the disk of %s has only %s free", folder,
                     text_from_bytes(free_bytes).text);
}

int compile_cache_offer(struct arena *arena, int64_t max_bytes, struct error *err)
{
    unsetenv(CACHE_FOLDER_VARIABLE);
    if (max_bytes <= 0)
        return 0;
    const char *folder = find_folder(arena, err);
    if (!folder || folder_create(folder, err) < 0 || check_private(folder, err) < 0)
        return -1;
    folder_prune(folder, &(struct prune_rule){.max_count = MAX_ENTRIES, .max_bytes = max_bytes});
    struct install install;
    if (check_room(folder, err) < 0 || install_find(arena, &install, err) < 0)
        return -1;
    setenv(CACHE_LIBRARY_VARIABLE, arena_printf(arena, "%s/" INSTALL_CACHE, install.prefix), 1);
    setenv(CACHE_FOLDER_VARIABLE, folder, 1);
    return 0;
}
