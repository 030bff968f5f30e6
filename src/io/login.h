/* What ssh needs to reach one host. */
#pragma once

#include "base/arena.h"

struct login {
    const char *destination; /* "[user@]host"; never starts with '-' */
    struct strings options;  /* arguments for ssh, such as "-o", "HostKeyAlias=..." */
};
