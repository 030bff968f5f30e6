#include "survey/survey.h"

#include "base/file.h"
#include "base/prune.h"
#include "base/text.h"
#include "io/install.h"
#include "wire/cache_variables.h"

#include <errno.h>
#include <libgen.h>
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
    const char *folder =
        env_xdg_path(arena, env_from_strings(arena, environ), "XDG_CACHE_HOME", ".cache", FOLDER);
    if (!folder)
        error_set(err, "neither XDG_CACHE_HOME nor HOME names a folder");
    return folder;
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

/* The folder itself, or the one in which its missing parents would be made. */
static const char *nearest_existing(struct arena *arena, const char *folder)
{
    char *path = arena_strdup(arena, folder);
    while (access(path, F_OK) < 0 && path[1])
        path = dirname(path);
    return path;
}

static int check_folder(const char *folder, const char *existing, struct error *err)
{
    if (text_equal(folder, existing))
        return check_private(folder, err);
    errno = ENOTDIR;
    if (!file_is_folder(existing) || access(existing, W_OK | X_OK) < 0)
        return error_errno(err, "cannot create the folder %s", folder);
    return 0;
}

static int check_room(const char *folder, const char *existing, struct error *err)
{
    struct statvfs disk;
    if (statvfs(existing, &disk) < 0 || disk.f_blocks == 0) /* some file systems do not say */
        return 0;
    int64_t free_bytes = (int64_t)(disk.f_bavail * disk.f_frsize);
    if (free_bytes >= MIN_FREE_BYTES)
        return 0;
    return error_set(err, "the disk of %s has only %s free", folder,
                     text_from_bytes(free_bytes).text);
}

static int offer(struct arena *arena, int64_t max_bytes, struct survey *survey, struct error *err)
{
    const char *folder = find_folder(arena, err);
    const char *existing = folder ? nearest_existing(arena, folder) : NULL;
    if (!folder || check_folder(folder, existing, err) < 0)
        return -1;
    /* It is pruned even on a full disk, which may make room for the next job. */
    survey->setup.cache_folder = folder;
    survey->setup.cache_bytes = max_bytes;
    struct install install;
    if (check_room(folder, existing, err) < 0 || install_find(arena, &install, err) < 0)
        return -1;
    env_set(arena, &survey->variables, CACHE_LIBRARY_VARIABLE,
            arena_printf(arena, "%s/" INSTALL_CACHE, install.prefix));
    env_set(arena, &survey->variables, CACHE_FOLDER_VARIABLE, folder);
    return 0;
}

void compile_cache_survey(struct arena *arena, int64_t max_bytes, struct survey *survey)
{
    struct error problem;
    if (getenv(CACHE_FOLDER_VARIABLE)) /* the job that has started this one has a cache */
        env_set(arena, &survey->variables, CACHE_FOLDER_VARIABLE, NULL);
    if (max_bytes > 0 && offer(arena, max_bytes, survey, &problem) < 0)
        survey->cache_problem = arena_strdup(arena, problem.message);
}

int compile_cache_prepare(const struct setup *setup, struct error *err)
{
    if (folder_create(setup->cache_folder, err) < 0 || check_private(setup->cache_folder, err) < 0)
        return -1;
    folder_prune(setup->cache_folder,
                 &(struct prune_rule){.max_count = MAX_ENTRIES, .max_bytes = setup->cache_bytes});
    return 0;
}
