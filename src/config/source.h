/* Prepares a config's bytes for libyaml, which misreads some of what editors and JSON writers save.
 */
#pragma once

#include "base/arena.h"

#include <stddef.h>

/* UTF-8 with every value on its old line, or NULL if the bytes are not text. */
const char *source_decode(struct arena *arena, const char *bytes, size_t size);
