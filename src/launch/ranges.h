/* Sets of worker numbers, written short. */
#pragma once

#include "base/buf.h"

/* Appends "0-2,5" for the indexes whose entry is set. */
void ranges_append(struct buf *out, const bool *is_member, size_t count);
