/* A private copy of the file system, made as it is written to.
 *
 * A folder that changes gets a twin in the shadow, which starts with a placeholder for each entry.
 * Listing, removing and renaming are then the kernel's own, on the twin. This runs inside arbitrary
 * programs, so it allocates nothing and calls none of the functions that the library wraps.
 *
 * `at` and `path` are as for openat, and `room` holds PATH_MAX bytes. A path that cannot be
 * followed is returned as it is, for the kernel to refuse. */
#pragma once

#include <stdbool.h>

/* Where to read `path`. */
const char *tree_find(int at, const char *path, bool follows, char *room);

enum change {
    CHANGE_CREATE,  /* it fails if the entry exists */
    CHANGE_REPLACE, /* the entry, by a rename */
    CHANGE_REMOVE,
    CHANGE_MOVE,
    CHANGE_EDIT, /* the contents; this and the next follow a link */
    CHANGE_OVERWRITE,
};

/* Where to make the change instead. */
const char *tree_claim(int at, const char *path, enum change change, char *room);

/* Whether `path` leads to something of the user's, which must stay as it is. */
bool tree_is_original(int at, const char *path, bool follows);

/* Whether changes to `path` are real. */
bool tree_is_open(int at, const char *path);

/* The name by which the program knows `path`, which is absolute and has no links. */
const char *tree_outer_name(const char *path);

void tree_record(char kind, const char *path);
