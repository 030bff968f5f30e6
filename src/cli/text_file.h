/* Files of one item a line, however they were saved. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* Lines are trimmed; blank ones and comments are kept as "", so that line numbers hold. */
int text_file_read(struct arena *arena, const char *path, struct strings *lines, struct error *err);
