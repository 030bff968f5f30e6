/* Compares the current folder with a manifest. It changes nothing. */
#pragma once

#include "sync/manifest.h"

struct changes {
    bool *is_wanted;      /* for each entry */
    struct strings extra; /* to delete, sorted; a folder's path ends with a slash */
};

/* `is_wanted` must have its room. Fails if something that may not be deleted is in the way. */
int changes_find(struct arena *arena, const struct manifest *manifest, struct changes *changes,
                 struct error *err);
