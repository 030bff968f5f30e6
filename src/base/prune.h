/* Keeps a folder of logs or cached things within a bound. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct prune_rule {
    size_t max_count;
    int64_t max_bytes;

    /* An entry that is not ours, or is in use, neither goes nor counts. NULL lets any go. */
    bool (*may_remove)(void *context, const char *path, const char *name);
    void (*remove)(const char *path); /* NULL: folder_remove */
    void *context;
};

/* Goes through the entries, the last used first, and removes each that does not fit beside those
 * kept so far. The first always stays. A file is used when it is read or written, and a folder when
 * anything in it is written. Links are never followed. What cannot be removed is left, and several
 * processes may prune at once. */
void folder_prune(const char *folder, const struct prune_rule *rule);

/* Much cheaper than pruning, so it can tell whether that is due. */
size_t folder_count_entries(const char *folder);
