/* What a job's Python can import besides the files beside the script. */
#pragma once

#include "framework/packages/packages.h"
#include "framework/script/signs.h"

/* Fill in the first three. The rest is read when it is first needed. */
struct libraries {
    struct arena *arena;
    const char *python; /* NULL to leave installed packages out */
    struct env env;

    bool is_listed;
    struct packages packages;
};

/* The folders in which `package` may lie as the user's own source: those on PYTHONPATH, and those
 * of editable installs. */
struct strings libraries_source_folders(struct libraries *libraries, const char *package);

/* The signs of the frameworks that an installed package requires. */
sign_set libraries_signs(struct libraries *libraries, const char *package);

/* The sign for the backend that Keras takes unless the script names one. */
sign_set libraries_keras_backend(struct libraries *libraries);
