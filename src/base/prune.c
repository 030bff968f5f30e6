#include "base/prune.h"

#include "base/arena.h"
#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_DEPTH = 16 };

struct entry {
    const char *path;
    int64_t bytes;
    double used; /* seconds since 1970 */
};

static const char *next_name(DIR *folder)
{
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, ".."))
            return entry->d_name;
    }
    return NULL;
}

static void note_use(struct entry *entry, struct timespec time)
{
    double seconds = (double)time.tv_sec + (double)time.tv_nsec / 1e9;
    if (seconds > entry->used)
        entry->used = seconds;
}

static void measure(struct entry *entry, int parent, const char *name, int depth)
{
    struct stat info;
    if (fstatat(parent, name, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return;
    note_use(entry, info.st_mtim);
    if (S_ISREG(info.st_mode)) {
        entry->bytes += info.st_size;
        if (depth == 0)
            note_use(entry, info.st_atim);
    }
    if (!S_ISDIR(info.st_mode) || depth == MAX_DEPTH)
        return;
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder) {
        fd_close(&fd);
        return;
    }
    for (const char *inner; (inner = next_name(folder));)
        measure(entry, fd, inner, depth + 1);
    closedir(folder);
}

static int compare_latest_first(const void *left, const void *right)
{
    const struct entry *a = left;
    const struct entry *b = right;
    if (a->used != b->used)
        return a->used > b->used ? -1 : 1;
    return strcmp(b->path, a->path);
}

static void remove_excess(struct entry *entries, size_t count, const struct prune_rule *rule)
{
    qsort(entries, count, sizeof *entries, compare_latest_first);
    size_t kept = 0;
    int64_t room = rule->max_bytes;
    for (size_t i = 0; i < count; i++) {
        if (kept < rule->max_count && entries[i].bytes <= room) {
            kept++;
            room -= entries[i].bytes;
        } else if (i > 0) {
            (rule->remove ? rule->remove : folder_remove)(entries[i].path);
        }
    }
}

void folder_prune(const char *folder, const struct prune_rule *rule)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    SCOPED_ARENA arena = {0};
    struct entry *entries = NULL;
    size_t count = 0;
    for (const char *name; (name = next_name(listing));) {
        struct entry entry = {.path = arena_printf(&arena, "%s/%s", folder, name)};
        if (rule->may_remove && !rule->may_remove(rule->context, entry.path, name))
            continue;
        measure(&entry, AT_FDCWD, entry.path, 0);
        entries = arena_grow(&arena, entries, count, sizeof *entries);
        entries[count++] = entry;
    }
    closedir(listing);
    if (entries)
        remove_excess(entries, count, rule);
}

size_t folder_count_entries(const char *folder)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return 0;
    size_t count = 0;
    while (next_name(listing))
        count++;
    closedir(listing);
    return count;
}
