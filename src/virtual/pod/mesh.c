#include "virtual/pod/mesh.h"

#include <limits.h>

enum { SHUFFLED_FROM_HOSTS = 8 };

/* Backwards, and in a larger pod with two hosts swapped, so that only a probe finds the blocks. */
static int shuffled_place(int worker, int hosts)
{
    int position = hosts - 1 - worker;
    bool is_swapped = hosts >= SHUFFLED_FROM_HOSTS && (position == 1 || position == 2);
    return is_swapped ? 3 - position : position;
}

static struct bounds device_position(const struct shape *shape, enum cabling cabling, int worker,
                                     int device)
{
    int per_chip = shape->generation->devices_per_chip;
    int place = worker % shape_hosts(shape);
    if (cabling == CABLING_SHUFFLED)
        place = shuffled_place(place, shape_hosts(shape));
    struct bounds host = bounds_position(shape->hosts, place);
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
    SCOPED_ARENA arena = {0};
    bool *is_numbered = arena_array(&arena, (size_t)mesh->task_count, sizeof *is_numbered);
    int next = 0;
    for (int id = 0; id < mesh->device_count; id++) {
        int task = mesh->devices[id].task;
        if (!is_numbered[task])
            mesh->process_index[task] = next++;
        is_numbered[task] = true;
    }
}

/* `mesh` has its counts, and room for its lists. */
static int build_slice(const struct shape *shape, enum cabling cabling,
                       const struct claim *const *claims, struct mesh *mesh, struct error *err)
{
    SCOPED_ARENA arena = {0};
    struct mesh_device *devices = arena_array(&arena, (size_t)mesh->device_count, sizeof *devices);
    int per_node = generation_devices_per_node(shape->generation);
    int count = 0;
    for (size_t task = 0; task < claims[0]->addresses.count; task++) {
        const struct claim *claim = claims[task];
        int first = count;
        for (int i = 0; i < claim->node_count * per_node; i++) {
            int device = claim->nodes[i / per_node] * per_node + i % per_node;
            devices[count++] = (struct mesh_device){
                device_position(shape, cabling, claim->self.worker, device), (int)task};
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
    number_devices(devices, mesh);
    return 0;
}

static int count_devices(const struct shape *shape, const struct claim *const *claims, int tasks)
{
    int nodes = 0;
    for (int task = 0; task < tasks; task++)
        nodes += claims[task]->node_count;
    return nodes * generation_devices_per_node(shape->generation);
}

int mesh_build(struct arena *arena, const struct shape *shape, enum cabling cabling,
               const struct claim *const *claims, struct mesh *mesh, struct error *err)
{
    int slices = claims[0]->multislice.slices;
    int tasks = (int)claims[0]->addresses.count;
    int devices = count_devices(shape, claims, slices * tasks);
    *mesh = (struct mesh){.slice_count = slices,
                          .devices = arena_array(arena, (size_t)devices, sizeof *mesh->devices),
                          .process_index =
                              arena_array(arena, (size_t)slices * (size_t)tasks, sizeof(int))};
    for (int i = 0; i < slices; i++) {
        int first = mesh->task_count;
        struct mesh slice = {.task_count = tasks,
                             .device_count = count_devices(shape, claims + first, tasks),
                             .devices = mesh->devices + mesh->device_count,
                             .process_index = mesh->process_index + first};
        if (build_slice(shape, cabling, claims + first, &slice, err) < 0)
            return -1;
        for (int id = 0; id < slice.device_count; id++)
            slice.devices[id].task += first;
        for (int task = 0; task < tasks; task++)
            slice.process_index[task] += first;
        mesh->grid = slice.grid;
        mesh->task_count += tasks;
        mesh->device_count += slice.device_count;
    }
    return 0;
}
