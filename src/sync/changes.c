/* Compares the current folder with a manifest. It changes nothing. */
#include "sync/receive.h"

#include "base/text.h"
#include "sync/tree.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

struct search {
    struct arena *arena;
    const struct manifest *manifest;
    struct ignore own_rules; /* a virtual environment, for one, brings its own */
    struct strings extra;
};

static bool is_ignored(const struct search *search, const char *path, bool is_folder)
{
    return ignore_matches(&search->manifest->ignore, path, is_folder) ||
           ignore_matches(&search->own_rules, path, is_folder);
}

/* Returns how many names `folder` will keep, or -1. */
static int find_extra(struct search *search, const char *folder, struct error *err);

/* Returns 1 if `path` stays, 0 if it has been added to the extra ones, or -1. */
static int judge(struct search *search, const char *path, struct error *err)
{
    struct stat info;
    if (lstat(path, &info) < 0)
        return errno == ENOENT || errno == ENOTDIR ? 0
                                                   : error_errno(err, "cannot look at %s", path);
    /* Unlike git, "runs/" also covers a link by which a host keeps that folder on another disk. */
    if (is_ignored(search, path, S_ISDIR(info.st_mode)) ||
        (S_ISLNK(info.st_mode) && is_ignored(search, path, true)))
        return 1;
    if (S_ISDIR(info.st_mode)) {
        path = arena_printf(search->arena, "%s/", path);
        bool is_needed = manifest_has_folder(search->manifest, path);
        int kept = !is_needed && tree_is_repository(path) ? 1 : find_extra(search, path, err);
        if (kept != 0 || is_needed)
            return kept < 0 ? -1 : 1;
    } else if (manifest_find(search->manifest, path)) {
        return 1;
    }
    strings_push(search->arena, &search->extra, path);
    return 0;
}

static int find_extra(struct search *search, const char *folder, struct error *err)
{
    struct strings names = {0};
    ignore_enter(search->arena, &search->own_rules, folder);
    if (tree_list(search->arena, folder, &names, err) < 0)
        return -1;
    int kept = 0;
    for (size_t i = 0; i < names.count; i++) {
        if (text_equal(names.items[i], IGNORE_FILE))
            continue;
        int stays = judge(search, arena_printf(search->arena, "%s%s", folder, names.items[i]), err);
        if (stays < 0)
            return -1;
        kept += stays;
    }
    /* Rules go only with their folder, or the next sync would delete what they protect. */
    if (kept > 0 || !strings_contain(names, IGNORE_FILE))
        return kept;
    return judge(search, arena_printf(search->arena, "%s" IGNORE_FILE, folder), err);
}

static int refuse(const struct manifest *manifest, const char *path, mode_t mode, struct error *err)
{
    error_set(err, "%s is %s there and %s here", path,
              S_ISDIR(mode)   ? "a folder"
              : S_ISLNK(mode) ? "a symbolic link"
                              : "a file",
              S_ISDIR(mode) ? "a file" : "a folder");
    return error_hint(err, "%s",
                      manifest->deletes ? "--delete spares ignored files; move it away by hand"
                                        : "move it away, or add --delete to replace it");
}

static bool is_same(struct arena *arena, const struct entry *entry, const struct stat *info)
{
    if (entry->link)
        return text_equal(tree_read_link(arena, entry->path), entry->link);
    uint64_t hash;
    return S_ISREG(info->st_mode) && (uint64_t)info->st_size == entry->size &&
           !((info->st_mode ^ entry->mode) & S_IXUSR) && manifest_hash(entry->path, &hash) == 0 &&
           hash == entry->hash;
}

/* Returns whether the entry is wanted, or -1. Looks at each parent, so as to follow no link. */
static int compare(const struct search *search, const struct entry *entry, struct error *err)
{
    SCOPED_ARENA scratch = {0};
    for (const char *end = entry->path;; end++) {
        end = strchrnul(end, '/');
        const char *path = arena_strndup(&scratch, entry->path, (size_t)(end - entry->path));
        struct stat info;
        if (lstat(path, &info) < 0)
            return errno == ENOENT || errno == ENOTDIR
                       ? 1
                       : error_errno(err, "cannot look at %s", path);
        bool is_folder = S_ISDIR(info.st_mode);
        if (is_folder != (*end == '/')) {
            const char *listed = arena_printf(&scratch, "%s%s", path, is_folder ? "/" : "");
            return tree_has(search->extra, listed)
                       ? 1
                       : refuse(search->manifest, path, info.st_mode, err);
        }
        if (!*end)
            return !is_same(&scratch, entry, &info);
    }
}

int changes_find(struct arena *arena, const struct manifest *manifest, struct changes *changes,
                 struct error *err)
{
    struct search search = {.arena = arena, .manifest = manifest, .own_rules = {.prefix = ""}};
    if (manifest->deletes && find_extra(&search, "", err) < 0)
        return -1;
    tree_sort(search.extra);
    changes->extra = search.extra;
    for (size_t i = 0; i < manifest->count; i++) {
        int is_wanted = compare(&search, &manifest->entries[i], err);
        if (is_wanted < 0)
            return -1;
        changes->is_wanted[i] = is_wanted;
    }
    return 0;
}
