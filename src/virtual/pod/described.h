/* A slice that a process only describes, in order to compile for it ahead of time. */
#pragma once

#include "virtual/pod/mesh.h"

/* Reads a topology's name, such as "v4:2x2x2", and lays its devices out as those of a pod that has
 * one process on each host. Without a name, `shape` stays as it is. */
int described_build(struct arena *arena, const char *name, int slices, struct shape *shape,
                    struct mesh *mesh, struct error *err);
