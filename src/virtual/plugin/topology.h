/* The slice as a whole, which frameworks mostly use to key their compilation caches. */
#pragma once

#include "pjrt/calls.h"
#include "wire/tpu_protocol.h"

#define PLATFORM_NAME "tpu"

struct PJRT_TopologyDescription {
    const char *description; /* names the virtual TPU, so that no cache mixes it with a real one */
    PJRT_DeviceDescription **devices;
    size_t device_count;
    PJRT_Client *client; /* which compiles for it */
};

void topology_install(PJRT_Api *api);
