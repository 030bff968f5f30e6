/* Joins the chips that a group of processes has claimed into one grid of numbered devices.
 *
 * As on hardware, numbers follow the cabling and not the worker ids. */
#pragma once

#include "virtual/pod/claim.h"
#include "wire/tpu_protocol.h"

enum cabling {
    CABLING_SHUFFLED, /* so that the first device of a pod is never on worker 0 */
    CABLING_IN_ORDER,
};

struct mesh_device {
    struct bounds position; /* its core is the fourth axis */
    int task;               /* counted across all slices */
};

struct mesh {
    struct bounds grid; /* of each slice */
    int slice_count;
    int task_count;
    int device_count;
    struct mesh_device *devices; /* by id */
    int *process_index;          /* by task */
};

/* `claims` agree with each other, and are in task order, one slice after another. */
int mesh_build(struct arena *arena, const struct shape *shape, enum cabling cabling,
               const struct claim *const *claims, struct mesh *mesh, struct error *err);
