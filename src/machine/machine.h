/* Where this process should look for its own machine's facts. */
#pragma once

#include "base/env.h"
#include "base/text.h"
#include "wire/tpu_protocol.h"

#include <limits.h>

/* What stands for "/": the folder of the virtual host that we are on, or else "". */
static inline const char *machine_root(struct env env)
{
    const char *folder = env_get(env, VIRTUAL_HOST_VARIABLE);
    return folder ? folder : "";
}

/* A process that works for this host's jobs, or 0: libtpu compiles inside the job, but the virtual
 * TPU's compiler is apart from it. */
static inline int machine_driver(struct env env)
{
    const char *text = env_get(env, VIRTUAL_DRIVER_VARIABLE);
    int pid = 0;
    return text && text_to_int(text, 1, INT_MAX, &pid) ? pid : 0;
}
