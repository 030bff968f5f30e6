/* Joins the chips that a group of processes has claimed into one grid of numbered devices.
 *
 * As on hardware, numbers follow the cabling and not the worker ids. The hosts are cabled so that
 * the first device of a pod is never on worker 0. */
#pragma once

#include "virtual/pod/claim.h"
#include "wire/tpu_protocol.h"

struct mesh_device {
    struct bounds position; /* its core is the fourth axis */
    int task;               /* counted across all slices */
};

struct mesh {
    struct bounds grid; /* of each slice */
    int slice_count;
    int task_count;
    int device_count;
    struct mesh_device devices[TPU_MAX_DEVICES]; /* by id */
    int process_index[TPU_MAX_DEVICES];          /* by task */
};

/* `claims` agree with each other, and are in task order, one slice after another. */
int mesh_build(const struct shape *shape, const struct claim *const *claims, struct mesh *mesh,
               struct error *err);
