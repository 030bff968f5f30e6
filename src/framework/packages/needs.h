/* What installed packages require of each other, by their metadata. */
#pragma once

#include "framework/packages/packages.h"

/* The package that `import module` loads, or NULL. `module` has no dots. */
const struct package *packages_find_module(const struct packages *packages, const char *module);

/* The normalised names of the package and of all that it requires, however indirectly. What only
 * an extra asks for is left out. */
struct strings packages_needed_by(struct arena *arena, const struct packages *packages,
                                  const struct package *package);

/* The folder that `pip install -e` was given, or NULL. */
const char *package_project(struct arena *arena, const struct package *package);
