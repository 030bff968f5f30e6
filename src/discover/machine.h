/* Where this process should look for its own machine's facts. */
#pragma once

#include "base/env.h"
#include "wire/tpu_protocol.h"

/* What stands for "/": the folder of the virtual host that we are on, or else "". */
static inline const char *machine_root(struct env env)
{
    const char *folder = env_get(env, VIRTUAL_HOST_VARIABLE);
    return folder ? folder : "";
}
