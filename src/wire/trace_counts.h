/* What the tracer knows about one process at one moment. */
#pragma once

#include <stdint.h>

enum { TRACE_MAX_DEVICES = 8 }; /* of one process, that are told apart */

/* The training loop on one device, as wire/trace_memory.h finds it. A launch on several devices
 * counts for the first. */
struct trace_loop {
    uint64_t ordinal; /* the device's place among all of the job's, in order of id */
    uint64_t steps;
    uint64_t waited_steps;   /* those that followed a read */
    uint64_t compiled_steps; /* those that followed a compile */
    uint64_t last_compiled_step;
    uint64_t launches_per_step; /* known only where the framework tells the steps */
};

/* Every field is made of uint64_t, and travels as that. */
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

    uint64_t cache_loads;   /* programs from a compilation cache, which are not among `compiles` */
    uint64_t compile_ns;    /* the time for which `compiling` was not zero */
    uint64_t wait_ns;       /* and `waiting` */
    uint64_t has_ended;     /* then nothing is in flight any more */
    uint64_t process_index; /* which is JAX's rank */
    uint64_t names_devices; /* it launches on one named device at a time, each of them a rank */
    struct trace_loop loops[TRACE_MAX_DEVICES];
};
