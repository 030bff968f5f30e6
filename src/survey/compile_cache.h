/* The folder in which a host keeps compiled programs. docs/launch.md says who fills it. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#include <stdint.h>

/* Makes the folder, prunes it to `max_bytes` and names it to the processes that this one starts.
 * With 0 bytes, or after a failure, they get none. */
int compile_cache_offer(struct arena *arena, int64_t max_bytes, struct error *err);
