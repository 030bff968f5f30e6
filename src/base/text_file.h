/* Text files, however they were saved. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* Each line as it was written, without its ending. */
int text_file_read(struct arena *arena, const char *path, struct strings *lines, struct error *err);
