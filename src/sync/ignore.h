/* The rules of gitignore(5). Paths are relative to the folder being synced. */
#pragma once

#include "base/arena.h"
#include "wire/wire.h"

#define IGNORE_FILE ".gitignore"

struct ignore {
    const char *prefix; /* from the repository's root to the folder: "" or "a/b/" */
    struct ignore_file *files;
    size_t count;
};

/* `base` is "" or "a/", from the repository's root. Later rules override earlier ones. */
void ignore_add(struct arena *arena, struct ignore *ignore, const char *base, const char *text);

/* A file that is missing has no rules. */
void ignore_read(struct arena *arena, struct ignore *ignore, const char *base, const char *path);

/* Adds the .gitignore of `folder`, which is "" or "a/". */
void ignore_enter(struct arena *arena, struct ignore *ignore, const char *folder);

void ignore_extend(struct arena *arena, struct ignore *ignore, const struct ignore *more);

/* Judges the path alone: the caller must not enter a folder that is ignored. */
bool ignore_matches(const struct ignore *ignore, const char *path, bool is_folder);

void ignore_put(struct buf *out, const struct ignore *ignore);
struct ignore ignore_take(struct arena *arena, struct frame *frame);
