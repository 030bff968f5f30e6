/* The environment variables through which a platform or a launcher tells libtpu where it is. */
#pragma once

#include "base/arena.h"

#include <stdbool.h>

enum {
    LIBTPU_DEFAULT_PORT = 8471,
    MEGASCALE_FIRST_PORT = 8080,
    TORCH_XLA_FIRST_PORT = 8476,
};

/* Which chips, port and task number one process has. */
extern const struct strings PLACING_VARIABLES;
bool variable_places_process(const char *name);

/* The slice's type, shape and hosts. */
bool variable_describes_slice(const char *name);
