/* XLA_FLAGS is read by the framework's own copy of XLA, which aborts on a flag that only libtpu
 * knows. */
#pragma once

#include "base/arena.h"

#define XLA_FLAGS_ADVICE "a TPU's flags belong in LIBTPU_INIT_ARGS; move them there"

/* The names of the flags in `value` that are libtpu's, with commas between them. Or NULL. */
const char *xla_flags_of_libtpu(struct arena *arena, const char *value);
