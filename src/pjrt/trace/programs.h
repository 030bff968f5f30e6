/* Follows compiles, and remembers each program for as long as it is loaded. */
#pragma once

#include "pjrt/calls.h"
#include "wire/trace_counts.h"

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
