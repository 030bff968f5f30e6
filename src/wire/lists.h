/* Wire fields that are read into an arena. */
#pragma once

#include "base/env.h"
#include "wire/wire.h"

/* NULL travels as the empty string, and the empty string arrives as NULL. */
void wire_put_optional(struct buf *out, const char *text);
const char *frame_optional(struct arena *arena, struct frame *frame);

void wire_put_strings(struct buf *out, struct strings list);
struct strings frame_strings(struct arena *arena, struct frame *frame);

/* A list of "NAME=value", or of a bare "NAME" for a variable to remove. */
void wire_put_env(struct buf *out, struct env env);
struct env frame_env(struct arena *arena, struct frame *frame);
