/* The tracer's figures as wire fields. An AGENT_TRACED frame is
 *
 *     u32 process, u64 the host's clock, list of (counts, u64 spans lost so far, list of span)
 *
 * with one item for each traced process, in the order in which they began. */
#pragma once

#include "wire/trace_memory.h"
#include "wire/wire.h"

enum { TRACE_SPAN_WIRE_SIZE = 36 };

void trace_put_counts(struct buf *out, const struct trace_counts *counts);
struct trace_counts trace_take_counts(struct frame *frame);

void trace_put_span(struct buf *out, const struct trace_span *span);

/* False if it makes no sense, as when a process has written over its own slot. */
bool trace_take_span(struct frame *frame, struct trace_span *span);
