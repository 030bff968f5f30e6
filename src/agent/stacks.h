/* Collects the Python stacks of a task's processes. */
#pragma once

#include "explain/stack.h"

#include <sys/types.h>

struct stack_request;

/* Signals those of `task` and its descendants that have prepared for it. */
struct stack_request *stacks_request(struct arena *arena, pid_t task);

/* There is at least one, perhaps without frames, unless `request` is NULL. */
struct stacks stacks_collect(struct arena *arena, const struct stack_request *request);
