#include "wire/trace_frames.h"

union words {
    struct trace_counts counts;
    uint64_t at[sizeof(struct trace_counts) / sizeof(uint64_t)];
};

void trace_put_counts(struct buf *out, const struct trace_counts *counts)
{
    union words words = {*counts};
    for (size_t i = 0; i < COUNT_OF(words.at); i++)
        wire_put_u64(out, words.at[i]);
}

struct trace_counts trace_take_counts(struct frame *frame)
{
    union words words;
    for (size_t i = 0; i < COUNT_OF(words.at); i++)
        words.at[i] = frame_u64(frame);
    return words.counts;
}

void trace_put_span(struct buf *out, const struct trace_span *span)
{
    wire_put_u64(out, span->begin_ns);
    wire_put_u64(out, span->end_ns);
    wire_put_u64(out, span->value);
    wire_put_u32(out, span->kind);
    wire_put_u32(out, span->device);
    wire_put_u32(out, span->is_unfinished);
}

bool trace_take_span(struct frame *frame, struct trace_span *span)
{
    span->begin_ns = frame_u64(frame);
    span->end_ns = frame_u64(frame);
    span->value = frame_u64(frame);
    span->kind = (uint16_t)frame_u32(frame);
    span->device = (uint16_t)frame_u32(frame);
    span->is_unfinished = frame_u32(frame);
    return span->kind < TRACE_KINDS && span->device < TRACE_MAX_DEVICES &&
           span->begin_ns <= span->end_ns;
}
