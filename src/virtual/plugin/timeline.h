/* Which program ran when on each device, while a profile is being taken. The times are a CPU's. */
#pragma once

#include "base/buf.h"

struct span;

void timeline_start(void);
void timeline_stop(void);

/* When a launch is queued. NULL if no profile is being taken, which timeline_end accepts. */
struct span *timeline_begin(int device, const char *program);
void timeline_end(struct span *span);

/* Appends XLA's XSpace message, with a plane for each device, and forgets the launches. */
void timeline_collect(struct buf *out);
