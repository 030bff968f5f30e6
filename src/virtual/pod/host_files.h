/* The parts of /sys and /dev by which programs recognise a TPU VM. */
#pragma once

#include "base/arena.h"
#include "topology/shape.h"

/* Every host has the same /sys, so there is one, in the folder above the hosts' roots. */
int host_files_create_shared(const char *root, const struct shape *shape, struct error *err);
int host_files_create(const char *root, const struct shape *shape, struct error *err);

/* "/dev/accel0" or "/dev/vfio/0". */
const char *host_files_node(struct arena *arena, const struct generation *generation, int node);
