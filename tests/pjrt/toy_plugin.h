/* How a test steers the toy plugin, which exports this as `toy`. To it, a buffer is its device. */
#pragma once

#include "base/compiler.h"
#include "pjrt/calls.h"

enum { TOY_MAX_PENDING = 64 };

struct toy {
    bool fails;
    bool defers; /* events stay pending until `finish` */
    int64_t hbm; /* a device uses this times its id */
    void (*during_call)(void);

    const PJRT_Api *api;
    void (*finish)(void);
};
