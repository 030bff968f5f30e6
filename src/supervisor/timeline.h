/* The spans of one task's processes, kept within a bound, and written in Chrome's trace format. */
#pragma once

#include "base/arena.h"
#include "wire/trace_memory.h"

#define TIMELINE_START "{\"traceEvents\":["

enum { TIMELINE_MAX_SPANS = 400000 }; /* of a whole job, shared equally among its tasks */

/* When it is full, it keeps the first half of what fits and the latest half. */
struct timeline {
    size_t capacity; /* at least 1 */
    uint64_t added;
    struct timeline_entry *entries;
};

void timeline_add(struct timeline *timeline, size_t process, struct trace_span span);
uint64_t timeline_dropped(const struct timeline *timeline);

/* Appends one process's events, each after a comma. `shift_ns` brings them to the file's clock. */
void timeline_write(const struct timeline *timeline, size_t process, int64_t shift_ns, size_t id,
                    const char *name, struct buf *out);

void timeline_free(struct timeline *timeline);
