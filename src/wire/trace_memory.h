/* The memory that an agent shares with the tracers in one task and its descendants.
 *
 * Each process claims a slot and is its only writer. The agent reads without a lock, so it never
 * stops a process, and may see one count a moment ahead of another. */
#pragma once

#include "wire/trace_counts.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <time.h>

#define TRACE_MEMORY_VARIABLE "SLICERUN_TRACE_MEMORY" /* a path that opens it */
#define TRACE_PLUGIN_VARIABLE "SLICERUN_TRACE_PLUGIN" /* the plugin behind the tracer */

/* "slicetr" and a version. */
#define TRACE_MEMORY_MAGIC UINT64_C(0x736c696365747202)

enum {
    TRACE_MAX_PROCESSES = 256,
    TRACE_MAX_FAMILIES = 128,
    TRACE_RING_SIZE = 16384,
    TRACE_MIN_LOOP_STEPS = 8,
};

enum trace_kind {
    TRACE_OPEN,
    TRACE_COMPILE,
    TRACE_WAIT,
    TRACE_RUN,
    TRACE_HBM,
    TRACE_KINDS,
};

/* The kinds before it last for as long as any thread is at them. */
enum { TRACE_ACTIVITIES = TRACE_RUN };

/* One entry of the timeline, on its host's clock. */
struct trace_span {
    uint64_t begin_ns;
    uint64_t end_ns;
    uint64_t value; /* the number of the program that ran, or bytes of HBM */
    uint16_t kind;
    uint16_t device; /* an index into `loops` */
    bool is_unfinished;
};

/* The programs of about one size on one device: a step stays in its family when shapes change. */
struct trace_family {
    uint64_t size;
    uint64_t arguments;
    uint64_t first_launch; /* counted over all that the device has run */
    uint64_t last_launch;
    uint64_t reads_seen; /* the device's totals at its last launch */
    uint64_t compiles_seen;
    struct trace_loop loop;
};

struct trace_slot {
    struct trace_counts counts; /* `pid` is set last; of `loops`, only `ordinal` is kept here */
    uint64_t since_ns[TRACE_ACTIVITIES]; /* or 0 while no thread is at it */
    struct trace_family families[TRACE_MAX_DEVICES][TRACE_MAX_FAMILIES];
    struct trace_family told; /* the steps that the framework has reported, if it does */
    _Atomic uint64_t spans_written;
    struct trace_span ring[TRACE_RING_SIZE];
};

/* Only the pages that are touched take up memory. */
struct trace_memory {
    uint64_t magic;
    uint64_t wants_spans;
    _Atomic uint64_t claimed; /* may exceed the slots that there are */
    struct trace_slot slots[TRACE_MAX_PROCESSES];
};

static inline uint64_t trace_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* The counts, with each device's loop filled in and the time of what is still going on added.
 *
 * PJRT knows nothing of steps. Unless they are told, the loop is taken to be the heaviest family
 * that is run repeatedly, since a training step outweighs both an evaluation step and the helpers
 * around it. */
struct trace_counts trace_slot_read(const struct trace_slot *slot, uint64_t now_ns);
