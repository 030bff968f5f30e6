/* Which libtpu a framework would load. */
#pragma once

#include "base/env.h"

/* TPU_LIBRARY_PATH, else the one among `python`'s packages, else the VM image's; or NULL. `python`
 * may be NULL. */
const char *libtpu_find(struct arena *arena, const char *python, struct env env);

/* The same, for an interpreter whose sys.path is known. */
const char *libtpu_find_among(struct arena *arena, struct strings folders, struct env env);
