/* Reads what --inject takes: KIND:WORKERS@SECONDS or KIND:WORKERS@TEXT. */
#pragma once

#include "base/error.h"
#include "base/numbers.h"

#include <stdint.h>

enum fault_kind { FAULT_LOSE, FAULT_STALL, FAULT_PREEMPT, FAULT_MAINTENANCE };

struct fault_spec {
    enum fault_kind kind;
    struct numbers workers;
    const char *cue;   /* the output to wait for, or NULL */
    uint64_t delay_ms; /* without a cue */
};

/* `workers` are those that the job has, and `per_slice` is how many hosts a whole slice has. */
int fault_spec_parse(struct arena *arena, const char *text, struct numbers workers, int per_slice,
                     struct fault_spec *spec, struct error *err);
