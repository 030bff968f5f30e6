/* Chooses the folder that a host's files go to. */
#pragma once

#include "sync/manifest.h"

struct destination {
    const char *name; /* as the manifest gave it, which is the same on hosts with other homes */
    bool exists;      /* false only in a dry run */
    bool is_source;   /* seen through a shared file system */
};

/* Makes it the current folder, if it exists. Fails for one that is not safe to sync to. */
int destination_enter(struct arena *arena, const struct manifest *manifest,
                      struct destination *destination, struct error *err);
