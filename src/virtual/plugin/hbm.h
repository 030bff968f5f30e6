/* The ledger of one device's memory. Buffers are counted exactly, without a TPU's tile padding. */
#pragma once

#include "pjrt/calls.h"

#include <pthread.h>

struct hbm_usage {
    int64_t in_use;
    int64_t peak;
    int64_t largest;
    int64_t allocations;
};

struct hbm {
    int64_t limit;
    bool may_overflow; /* as in a rehearsal, which says by how much */
    pthread_mutex_t lock;
    struct hbm_usage usage;
};

void hbm_init(struct hbm *hbm, int64_t limit);

/* Takes `bytes`, provided that a program's `temporary` bytes would fit beside them. */
PJRT_Error *hbm_reserve(struct hbm *hbm, int64_t bytes, int64_t temporary);

void hbm_release(struct hbm *hbm, int64_t bytes);

struct hbm_usage hbm_usage(struct hbm *hbm);

/* Refuses a program that cannot fit even on an empty device, as the TPU compiler does. */
PJRT_Error *hbm_check_program(int64_t limit, int64_t buffers, int64_t temporary);
