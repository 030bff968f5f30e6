/* Reads one Python file without running it: its functions and classes, what each refers to, and
 * the signs in each of how the program must be started. */
#pragma once

#include "base/arena.h"
#include "framework/framework.h"
#include "framework/script/signs.h"

#include <stdint.h>

/* Whether some code runs, given that the code around it does. */
enum certainty { NEVER, PERHAPS, SURELY };

struct sighting {
    const char *evidence; /* "xmp.spawn at train.py:80", or NULL if there was none */
    enum certainty certainty;
};

/* A reference to whichever scopes have the key. */
struct mention {
    uint64_t key;
    enum certainty certainty;
};

enum { SCOPE_KEYS = 4 };

/* A file's top level, a function or a class. */
struct scope {
    struct scope *next;
    const struct scope *parent;
    uint64_t keys[SCOPE_KEYS]; /* 0 where unused */
    enum certainty unasked;    /* whether it runs though nothing mentions it */
    enum certainty reach;      /* whether it runs at all, once script_reach has worked that out */
    struct mention *mentions;
    size_t mention_count;
    struct sighting *sightings; /* SIGN_COUNT of them, or NULL for none */
};

struct python_import {
    const char *name; /* of what may be a module; a relative one keeps its leading dots */
    struct scope *scope;
    struct sighting sighting;
};

struct python_source {
    const char *path;
    const char *text;
    size_t size;
    bool is_main;         /* otherwise its `if __name__ == "__main__"` block never runs */
    const char *function; /* called if the main file has no such block; may be NULL */
};

struct python_outline {
    struct scope *top; /* the first of a list, in which a parent comes before its children */
    struct python_import *imports;
    size_t import_count;
};

struct python_outline python_scan(struct arena *arena, const struct python_source *source);

/* The key of a file's top level, which importing it mentions. */
uint64_t python_file_key(const char *path);

void scope_mention(struct arena *arena, struct scope *scope, struct mention mention);
void scope_sight(struct arena *arena, struct scope *scope, sign_set signs, struct sighting seen);

/* reach.c */

struct script_file {
    const char *path;
    bool is_far; /* found on Python's path rather than beside the script: it may be a library */
    struct python_outline outline;
};

/* Fills in SIGN_COUNT sightings, each the most certain of its kind in the whole program. */
void script_reach(const struct script_file *files, size_t count, struct sighting *sightings);

/* weigh.c */

/* `sightings` has SIGN_COUNT entries, and the traits borrow their evidence. `keras_default` holds
 * the sign for the backend that Keras takes unless the script names one. */
struct traits script_traits(const struct sighting *sightings, sign_set keras_default);
