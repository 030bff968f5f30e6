/* Finds a job's Python source, and reads it and the user's own modules that it imports. */
#pragma once

#include "base/env.h"
#include "base/error.h"
#include "framework/framework.h"

#include <stdint.h>

struct script {
    struct traits traits;
    uint64_t hash; /* of the script's own file; 0 for a module that only Python can find */
};

/* How the script will be run. */
struct script_setting {
    const char *python;  /* or NULL */
    bool reads_packages; /* whether to look at what is installed for that Python */
    struct env env;
    const char *function; /* called if the script has no entry point; or NULL */
};

/* `path` may also be a folder with a __main__.py. */
int script_read_file(struct arena *arena, const char *path, const struct script_setting *setting,
                     struct script *script, struct error *err);

/* Looks in the current folder, then along Python's path. */
int script_read_module(struct arena *arena, const char *module,
                       const struct script_setting *setting, struct script *script,
                       struct error *err);
