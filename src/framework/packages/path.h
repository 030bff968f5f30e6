/* Where an interpreter looks for packages. */
#pragma once

#include "framework/packages/packages.h"

/* Fills in `python_version` and `folders` for `packages->python`. */
int packages_find_folders(struct arena *arena, struct env env, struct packages *packages,
                          struct error *err);

/* The sorted paths in `folder` whose names match a shell pattern. */
struct strings packages_find_files(struct arena *arena, const char *folder, const char *pattern);

/* Trimmed; none if the file cannot be read. */
struct strings packages_read_lines(struct arena *arena, const char *path);
