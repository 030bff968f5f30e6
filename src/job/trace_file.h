/* Checks --trace-file before the job starts, since the file is written only when it has ended. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* Returns the absolute path, or NULL. It changes nothing on disk. */
const char *trace_file_check(struct arena *arena, const char *path, struct error *err);
