/* The parts of /sys and /dev by which programs recognise a TPU VM. */
#pragma once

#include "base/arena.h"
#include "topology/shape.h"

int host_files_create(const char *root, const struct shape *shape, struct error *err);

/* "/dev/accel0" or "/dev/vfio/0". */
const char *host_files_node(struct arena *arena, const struct generation *generation, int node);
