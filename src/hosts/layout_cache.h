/* What earlier probes found, in ~/.cache/slicerun/layouts. docs/hosts.md gives the format. */
#pragma once

#include "topology/layout.h"
#include "topology/slice.h"

/* The file for a slice of this shape and these hosts; NULL if the environment names no home. */
const char *layout_cache_path(struct arena *arena, struct env env, const struct slice *slice);

/* A file that is missing or damaged is no error: the slice is probed again. */
bool layout_cache_read(struct arena *arena, const char *path, const struct shape *shape,
                       struct layout *layout);

int layout_cache_write(const char *path, const struct layout *layout, struct error *err);
