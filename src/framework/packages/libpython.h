/* Whether the loader would find the libpython that an extension module is linked to. */
#pragma once

#include "base/env.h"

/* The library's name if it would not, else NULL; also NULL if `python` is a wrapper script, behind
 * which anything may be. `*folder` is then where the interpreter keeps that library, or NULL. */
const char *libpython_find_missing(struct arena *arena, const char *extension, const char *python,
                                   struct env env, const char **folder);
