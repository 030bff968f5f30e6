/* The part of a checkup that is about an interpreter and its packages. */
#pragma once

#include "doctor/checkup/checkup.h"

struct software software_examine(struct arena *arena, const char *python, struct env env);

/* By normalised name; NULL if it is not installed. */
const struct installed *software_find(const struct software *software, const char *name);

/* That of a package, or of "python". NULL if it is not there. */
const char *software_version(const struct software *software, const char *name);
