/* Finds a job's Python source, and reads it and the modules beside it that it imports. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "plan/traits.h"

#include <stdint.h>

struct script {
    struct traits traits;
    uint64_t hash; /* of the script's own file; 0 for a module that only Python can find */
};

/* `path` may also be a folder with a __main__.py. */
int script_read_file(struct arena *arena, const char *path, struct script *script,
                     struct error *err);

/* Looks in the current folder, then along the path of `python`, which may be NULL. */
int script_read_module(struct arena *arena, const char *module, const char *python,
                       struct script *script, struct error *err);
