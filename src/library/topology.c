/* The slice, from the launcher's variables or the PCI bus. */
#include "base/text.h"
#include "library/errors.h"
#include "topology/pci.h"
#include "topology/shape.h"

#include <stdio.h>
#include <stdlib.h>

static slicerun_error *read_bounds(const char *variable, struct bounds *bounds)
{
    const char *text = getenv(variable);
    if (!text_is_empty(text) && !bounds_parse(text, bounds))
        return errors_invalid("%s is '%s', and not three numbers such as 2,2,1", variable, text);
    return NULL;
}

static slicerun_error *find_shape(struct shape *shape, int *host)
{
    const char *type = getenv("TPU_ACCELERATOR_TYPE");
    if (text_is_empty(type)) {
        struct pci_chips chips = pci_find_chips("");
        if (chips.count > 0 && !chips.generation)
            return errors_create(SLICERUN_NOT_FOUND,
                                 "this host's TPU is of a generation that slicerun does not know");
        if (!chips.generation || !shape_for_chips(chips.generation, chips.count, shape))
            return errors_create(SLICERUN_NOT_FOUND, "this host has no TPU");
        return NULL;
    }
    struct error err;
    if (shape_parse(type, shape, &err) < 0)
        return errors_context(errors_from(SLICERUN_INVALID_ARGUMENT, &err), "TPU_ACCELERATOR_TYPE");
    TRY(read_bounds("TPU_HOST_BOUNDS", &shape->hosts));
    TRY(read_bounds("TPU_CHIPS_PER_HOST_BOUNDS", &shape->chips_per_host));
    const char *worker = getenv("TPU_WORKER_ID");
    if (!text_is_empty(worker) && !text_to_int(worker, 0, shape_hosts(shape) - 1, host))
        return errors_invalid("TPU_WORKER_ID is '%s', which is no host of a %s", worker, type);
    return NULL;
}

slicerun_error *slicerun_topology_get(slicerun_topology *topology)
{
    REQUIRE(topology);
    slicerun_topology found = SLICERUN_TOPOLOGY_DEFAULTS;
    TRY(errors_take_options(&found, sizeof found, topology));
    struct shape shape;
    found.host_index = 0;
    TRY(find_shape(&shape, &found.host_index));
    snprintf(found.accelerator_type, sizeof found.accelerator_type, "%s", shape_type(&shape).text);
    found.host_count = shape_hosts(&shape);
    found.chip_count = shape_chips(&shape);
    found.device_count = shape_devices(&shape);
    for (int axis = AXIS_X; axis <= AXIS_Z; axis++)
        found.chip_grid[axis] = shape_chip_grid(&shape).at[axis];
    found.hbm_bytes = generation_usable_hbm(shape.generation);
    *topology = found;
    return NULL;
}
