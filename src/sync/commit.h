/* The only two changes that a sync makes to the current folder. Neither follows a link. */
#pragma once

#include "sync/manifest.h"

/* A folder's path ends with a slash. */
int commit_delete(const char *path, struct error *err);

/* Moves `staged` into the entry's place in one step. For a link, `staged` is a free name. */
int commit_entry(const struct entry *entry, const char *staged, struct error *err);
