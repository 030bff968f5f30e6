/* Collects the Python stacks of a worker's processes, and puts them on the wire. */
#pragma once

#include "diagnose/stack.h"
#include "wire/wire.h"

#include <sys/types.h>

/* Long enough for a blocked process to have answered. */
enum { STACKS_PATIENCE_MS = 500 };

struct stack_request;

/* Signals those of `worker` and its descendants that have prepared for it. */
struct stack_request *stacks_request(struct arena *arena, pid_t worker);

/* There is at least one, perhaps without frames, unless `request` is NULL. */
struct stacks stacks_collect(struct arena *arena, const struct stack_request *request);

void stacks_put(struct buf *out, struct stacks stacks);
struct stacks stacks_take(struct arena *arena, struct frame *frame);
