/* Refuses a user's module that a plugin would misread, or abort on: libtpu does for an input whose
 * shape has no bound. */
#pragma once

#include "library/errors.h"

slicerun_error *program_screen(const char *code, size_t size, int ranks);
