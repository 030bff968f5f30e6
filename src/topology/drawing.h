/* A text picture of a slice's chips, boxed by host. */
#pragma once

#include "base/buf.h"
#include "topology/shape.h"

/* Layers along z stand side by side within `width` columns. A long pod is cut short, with a
 * line that says so. `worker_at` numbers the hosts, x fastest. */
void drawing_append(struct buf *out, const struct shape *shape, const int *worker_at, int width);
