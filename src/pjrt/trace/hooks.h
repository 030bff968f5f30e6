/* What the tracer follows. Each part wraps some of the plugin's functions. */
#pragma once

#include "pjrt/calls.h"
#include "wire/trace_counts.h"
#include "wire/trace_memory.h"

/* programs.c */

struct program {
    struct program *next;
    const PJRT_LoadedExecutable *executable;
    uint64_t number; /* from 1, in the order loaded */
    uint64_t size;   /* of its code as it was handed over; 0 if that was not seen */
    bool is_from_cache;
    uint64_t launches[TRACE_MAX_DEVICES];
    uint8_t family[TRACE_MAX_DEVICES]; /* on the devices where it has been launched */
};

void programs_intercept(PJRT_Api *api);

/* With the ledger locked. Adds one that is not known yet; NULL if memory has run out. */
struct program *programs_find(const PJRT_LoadedExecutable *executable);

/* devices.c */

void devices_intercept(PJRT_Api *api);

/* With the ledger locked. Its place among the process's devices in order of id, else 0. */
size_t devices_index(const PJRT_Device *device);

/* With the ledger locked. True at most ten times a second. */
bool devices_is_sample_due(uint64_t now_ns);

/* Asks each device what HBM it uses. */
void devices_sample_hbm(void);

/* steps.c */

void steps_add_launch(struct trace_slot *slot, struct program *program, const PJRT_Device *device,
                      size_t arguments);

void steps_add_read(struct trace_slot *slot, const PJRT_Device *device);

/* For a process with one device, whose framework says that a step has ended. */
void steps_add_told(struct trace_slot *slot);

/* launches.c */

void launches_intercept(PJRT_Api *api);

/* waits.c */

void waits_intercept(PJRT_Api *api);
