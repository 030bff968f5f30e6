/* Wire fields that are read into an arena. */
#pragma once

#include "base/env.h"
#include "wire/wire.h"

/* NULL travels as the empty string, and the empty string arrives as NULL. */
void wire_put_optional(struct buf *out, const char *text);
const char *frame_optional(struct arena *arena, struct frame *frame);

void wire_put_strings(struct buf *out, struct strings list);
struct strings frame_strings(struct arena *arena, struct frame *frame);

/* A list of "NAME=value", or of a bare "NAME" for a variable to remove. An empty item repeats
 * the one at its place in `previous`: on a large pod each process is given the addresses of all. */
void wire_put_env(struct buf *out, struct env env, struct env previous);
struct env frame_env(struct arena *arena, struct frame *frame, struct env previous);
