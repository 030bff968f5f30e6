/* What the tracer knows about one process at one moment. */
#pragma once

#include <stdint.h>

struct trace_counts {
    uint64_t pid;
    uint64_t first_device; /* the lowest id of its devices, which is torch_xla's rank */
    uint64_t devices;      /* 0 until its client is open */

    uint64_t compiles;
    uint64_t launches; /* on its first device */
    uint64_t finished; /* of those */
    uint64_t steps;    /* launches of the program that it runs most often */
    uint64_t reads;    /* copies from a device to the host */

    /* Its threads that are inside such a call right now. */
    uint64_t opening;
    uint64_t compiling;
    uint64_t waiting; /* for a device */

    uint64_t hbm_in_use; /* on its fullest device, in bytes */
    uint64_t hbm_peak;
    uint64_t hbm_limit;
};
