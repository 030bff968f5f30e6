/* Works out which of a program's functions can run, and so which of the signs in it count. */
#pragma once

#include "framework/script/scan.h"

struct script_file {
    const char *path;
    bool is_far; /* found on Python's path rather than beside the script: it may be a library */
    struct python_outline outline;
};

/* Fills in SIGN_COUNT sightings, each the most certain of its kind in the whole program. */
void script_reach(const struct script_file *files, size_t count, struct sighting *sightings);
