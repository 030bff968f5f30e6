#include "virtual/pod/mesh.h"

#include <limits.h>

enum { SHUFFLED_FROM_HOSTS = 8 };

/* Backwards, and in a larger pod with two hosts swapped, so that only a probe finds the blocks. */
static int cabling_of(int worker, int hosts)
{
    int position = hosts - 1 - worker;
    bool is_swapped = hosts >= SHUFFLED_FROM_HOSTS && (position == 1 || position == 2);
    return is_swapped ? 3 - position : position;
}

static struct bounds device_position(const struct shape *shape, int worker, int device)
{
    int per_chip = shape->generation->devices_per_chip;
    struct bounds host =
        bounds_position(shape->hosts, cabling_of(worker % shape_hosts(shape), shape_hosts(shape)));
    struct bounds position = bounds_position(shape->chips_per_host, device / per_chip);
    for (int axis = AXIS_X; axis <= AXIS_Z; axis++)
        position.at[axis] += host.at[axis] * shape->chips_per_host.at[axis];
    position.at[AXIS_CORE] = device % per_chip;
    return position;
}

/* The smallest box around the devices. */
static struct bounds extent(const struct mesh_device *devices, int count, struct bounds *origin)
{
    struct bounds size;
    for (int axis = 0; axis < AXIS_COUNT; axis++) {
        int low = INT_MAX;
        int high = 0;
        for (int i = 0; i < count; i++) {
            int at = devices[i].position.at[axis];
            low = at < low ? at : low;
            high = at > high ? at : high;
        }
        origin->at[axis] = low;
        size.at[axis] = high - low + 1;
    }
    return size;
}

/* x and y may be swapped: JAX and torch_xla write the same host as 4,2,1 and 2,4,1. */
static bool fills_box(const struct mesh_device *devices, int count, struct bounds box)
{
    struct bounds origin;
    struct bounds size = extent(devices, count, &origin);
    if (bounds_volume(size) != count)
        return false;
    size.at[AXIS_CORE] = 1;
    return bounds_equal(size, BOUNDS(box.at[AXIS_X], box.at[AXIS_Y], box.at[AXIS_Z])) ||
           bounds_equal(size, BOUNDS(box.at[AXIS_Y], box.at[AXIS_X], box.at[AXIS_Z]));
}

static void number_devices(const struct mesh_device *devices, struct mesh *mesh)
{
    struct bounds origin;
    mesh->grid = extent(devices, mesh->device_count, &origin);
    int cores = mesh->grid.at[AXIS_CORE];
    for (int i = 0; i < mesh->device_count; i++) {
        struct mesh_device device = devices[i];
        for (int axis = 0; axis < AXIS_COUNT; axis++)
            device.position.at[axis] -= origin.at[axis];
        struct bounds chip = device.position;
        chip.at[AXIS_CORE] = 0;
        mesh->devices[bounds_index(mesh->grid, chip) * cores + device.position.at[AXIS_CORE]] =
            device;
    }
    bool is_numbered[TPU_MAX_DEVICES] = {false};
    int next = 0;
    for (int id = 0; id < mesh->device_count; id++) {
        int task = mesh->devices[id].task;
        if (!is_numbered[task])
            mesh->process_index[task] = next++;
        is_numbered[task] = true;
    }
}

static int build_slice(const struct shape *shape, const struct claim *const *claims,
                       struct mesh *mesh, struct error *err)
{
    struct mesh_device devices[TPU_MAX_DEVICES] = {0};
    int per_node = generation_devices_per_node(shape->generation);
    int count = 0;
    for (size_t task = 0; task < claims[0]->addresses.count; task++) {
        const struct claim *claim = claims[task];
        int first = count;
        for (int i = 0; i < claim->node_count * per_node; i++) {
            int device = claim->nodes[i / per_node] * per_node + i % per_node;
            devices[count++] =
                (struct mesh_device){device_position(shape, claim->self.worker, device), (int)task};
        }
        if (!fills_box(devices + first, count - first, claim->chip_bounds)) {
            return error_set(
                err, "Mesh build was incomplete: the chips of task %zu are not cabled as %s.", task,
                bounds_format(claim->chip_bounds).text);
        }
    }
    struct bounds wanted = bounds_multiply(claims[0]->process_bounds, claims[0]->chip_bounds);
    if (!fills_box(devices, count, wanted)) {
        return error_set(
            err, "Mesh build was incomplete: the chips of these processes are not cabled as %s.",
            bounds_format(wanted).text);
    }
    *mesh = (struct mesh){.device_count = count};
    number_devices(devices, mesh);
    return 0;
}

int mesh_build(const struct shape *shape, const struct claim *const *claims, struct mesh *mesh,
               struct error *err)
{
    *mesh = (struct mesh){.slice_count = claims[0]->multislice.slices};
    int tasks = (int)claims[0]->addresses.count;
    for (int i = 0; i < mesh->slice_count; i++, mesh->task_count += tasks) {
        int first = mesh->task_count;
        struct mesh slice = {0};
        if (build_slice(shape, claims + first, &slice, err) < 0)
            return -1;
        mesh->grid = slice.grid;
        for (int id = 0; id < slice.device_count; id++) {
            slice.devices[id].task += first;
            mesh->devices[mesh->device_count++] = slice.devices[id];
        }
        for (int task = 0; task < tasks; task++)
            mesh->process_index[first + task] = first + slice.process_index[task];
    }
    return 0;
}
