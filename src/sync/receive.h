/* `slicerun receive`: a host's end of a sync, on standard input and output. */
#pragma once

#include "base/arena.h"
#include "sync/manifest.h"

/* Returns the exit status. */
int receive_main(struct arena *arena);

/* changes.c */

struct changes {
    bool *is_wanted;      /* for each entry */
    struct strings extra; /* to delete, sorted; a folder's path ends with a slash */
    size_t used_count;    /* files and whole folders that stay only because they are in use */
};

/* `is_wanted` must have its room. Fails if something that may not be deleted is in the way. */
int changes_find(struct arena *arena, const struct manifest *manifest, struct changes *changes,
                 struct error *err);

/* Takes out of `extra` what has since been mounted or come into use, or has gone. */
int changes_confirm(struct arena *arena, const struct manifest *manifest, struct changes *changes,
                    struct error *err);

/* commit.c */

/* A folder's path ends with a slash. */
int commit_delete(const char *path, struct error *err);

/* Moves `staged` into the entry's place in one step. For a link, `staged` is a free name. */
int commit_entry(const struct entry *entry, const char *staged, struct error *err);

/* destination.c */

struct destination {
    const char *name; /* as the manifest gave it, which is the same on hosts with other homes */
    bool exists;      /* false only in a dry run */
    bool is_source;   /* seen through a shared file system */
};

/* Makes it the current folder, if it exists. Fails for one that is not safe to sync to. */
int destination_enter(struct arena *arena, const struct manifest *manifest,
                      struct destination *destination, struct error *err);
