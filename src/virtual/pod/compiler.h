/* Finds the Python whose JAX compiles and runs a virtual TPU's programs. Where the user has none
 * that is new enough, uv makes an environment in slicerun's cache. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* The Python that it names is the only one tried. */
#define COMPILER_VARIABLE "SLICERUN_VIRTUAL_PYTHON"

/* The first of `pythons` that will do, else slicerun's own if that has been made, else NULL. */
const char *compiler_find(struct arena *arena, struct strings pythons);

/* Fails if compiler_provide would have to make one, and could not even try. */
int compiler_check_making(struct strings pythons, struct error *err);

/* Like compiler_find, but makes what is missing, with its progress on standard error. */
const char *compiler_provide(struct arena *arena, struct strings pythons, struct error *err);
