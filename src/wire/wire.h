/* Frames on a byte stream.
 *
 *     frame  = u32 payload size, u8 type, payload
 *     fields = u32 | u64 | bytes (u32 size, then that many) | string (bytes ending in NUL)
 *
 * Integers are little-endian. Which fields a type has is up to the protocol on top. */
#pragma once

#include "base/buf.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { WIRE_HEADER_SIZE = 5 };

/* Starts a frame at the end of `out`. Pass the result to wire_end after the last field. */
size_t wire_begin(struct buf *out, int type);
void wire_end(struct buf *out, size_t start);

void wire_put_u32(struct buf *out, uint32_t value);
void wire_put_u64(struct buf *out, uint64_t value);
void wire_put_bytes(struct buf *out, const void *bytes, size_t size);
void wire_put_string(struct buf *out, const char *text);

/* A view of a payload that is being read. A read past its end sets `malformed` and returns zero
 * or an empty value, so a handler reads all its fields and checks once. */
struct frame {
    int type;
    const char *next;
    size_t left;
    bool malformed;
};

uint32_t frame_u32(struct frame *frame);
uint64_t frame_u64(struct frame *frame);
const char *frame_bytes(struct frame *frame, size_t *size);
const char *frame_string(struct frame *frame);

/* A u32 that counts the items after it, checked against the bytes that are left. */
size_t frame_count(struct frame *frame, size_t min_item_size);

enum wire_status { WIRE_FRAME, WIRE_INCOMPLETE, WIRE_OVERSIZED };

/* Finds the frame at the front of `bytes`, which occupies WIRE_HEADER_SIZE + frame->left. */
enum wire_status wire_parse(const char *bytes, size_t size, size_t max_payload,
                            struct frame *frame);

/* Blocks for exactly one frame, kept in `storage`. Returns -1 with errno set. */
int wire_receive(int fd, struct buf *storage, struct frame *frame);

/* Blocks until all is sent, and never raises SIGPIPE. Returns -1 with errno set. */
int wire_send(int socket, const void *bytes, size_t size);
