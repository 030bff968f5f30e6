/* What it takes to stand in front of another PJRT plugin. */
#pragma once

#include "pjrt/library.h"

struct shim {
    const char *name;     /* for errors: "tracer" */
    const char *variable; /* names the plugin behind it */
    const PJRT_Api *(*get_api)(void);
    void (*intercept)(PJRT_Api *api);
};

/* Sets `inner`, and returns the library's table, which is never NULL. Call it once. */
const PJRT_Api *shim_install(struct shim shim);
