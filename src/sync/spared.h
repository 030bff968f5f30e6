/* What lies in the current folder and is not the project's, whatever the ignore rules say.
 * Paths that are passed in are relative to that folder, with no slash at the end. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#include <sys/stat.h>

struct spared {
    const char *here; /* absolute, with a slash at the end */
    dev_t device;
    struct strings mounts; /* relative and sorted */
    struct strings own;    /* slicerun's folders; absolute */
    struct strings used;   /* absolute */
    struct strings named;  /* those of them that a job was told of, with all that they hold */
    double job_start;      /* of the oldest job that runs here, in seconds since 1970; or 0 */
};

/* Finds the mounts and slicerun's own folders. */
int spared_find(struct arena *arena, struct spared *spared, struct error *err);

/* Adds `path` both as it is spelled and with its links resolved. Accepts NULL. */
void spared_add(struct arena *arena, struct strings *paths, const char *path);

/* Touches nothing, since a mount whose server has gone would hang or fail. */
bool spared_is_mount(const struct spared *spared, const char *path);

bool spared_is_own(const struct spared *spared, const char *path);

/* Whether an absolute path lies in one of slicerun's folders. */
bool spared_is_within_own(const struct spared *spared, const char *absolute);

/* in_use.c */

void spared_find_used(struct arena *arena, struct spared *spared);

/* For a folder or a link, use of anything in or behind it counts. */
bool spared_is_used(const struct spared *spared, const char *path, const struct stat *info);
