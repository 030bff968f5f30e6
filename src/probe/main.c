/* slicerun-probe PLUGIN: opens this host's chips, and tells the launcher where in the pod they lie.
 *
 * It is a program of its own because slicerun is linked statically, and so cannot load a plugin. */
#include "base/text.h"
#include "pjrt/library.h"
#include "wire/agent_protocol.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { AXES = 3 };

static int lower_corner(const PJRT_Api *api, PJRT_Device *device, int64_t corner[AXES],
                        struct error *err)
{
    PJRT_Device_GetDescription_Args described = {.device = device};
    if (LIBRARY_CALL(api, Device_GetDescription, &described, err) < 0)
        return -1;
    PJRT_DeviceDescription_Attributes_Args all = {.device_description =
                                                      described.device_description};
    if (LIBRARY_CALL(api, DeviceDescription_Attributes, &all, err) < 0)
        return -1;
    for (size_t i = 0; i < all.num_attributes; i++) {
        const PJRT_NamedValue *value = &all.attributes[i];
        if (value->type != PJRT_NamedValue_kInt64List || value->name_size != strlen("coords") ||
            memcmp(value->name, "coords", value->name_size) != 0)
            continue;
        for (size_t axis = 0; axis < AXES; axis++) {
            int64_t at = axis < value->value_size ? value->int64_array_value[axis] : 0;
            corner[axis] = at < corner[axis] ? at : corner[axis];
        }
        return 0;
    }
    return error_set(err, "the plugin's devices have no coordinates");
}

static int find_corner(const char *plugin, int64_t corner[AXES], struct error *err)
{
    const PJRT_Api *api;
    PJRT_Client_Create_Args created = {0};
    if (library_open(plugin, &api, err) < 0 || LIBRARY_CALL(api, Client_Create, &created, err) < 0)
        return -1;
    PJRT_Client_AddressableDevices_Args own = {.client = created.client};
    int result = LIBRARY_CALL(api, Client_AddressableDevices, &own, err);
    for (size_t i = 0; i < own.num_addressable_devices && result == 0; i++)
        result = lower_corner(api, own.addressable_devices[i], corner, err);

    struct error ignored;
    PJRT_Client_Destroy_Args finished = {.client = created.client};
    LIBRARY_CALL(api, Client_Destroy, &finished, &ignored);
    return result;
}

int main(int argc, char **argv)
{
    const char *worker = getenv("TPU_WORKER_ID");
    const char *status = getenv(STATUS_FD_VARIABLE);
    int fd = STDOUT_FILENO;
    if (argc != 2 || !worker || (status && !text_to_int(status, 0, INT32_MAX, &fd))) {
        fputs("slicerun-probe is for slicerun's own use; see `slicerun topology --probe`\n",
              stderr);
        return 2;
    }
    int64_t corner[AXES] = {INT32_MAX, INT32_MAX, INT32_MAX};
    struct error err;
    if (find_corner(argv[1], corner, &err) < 0) {
        fprintf(stderr, "%s\n", err.message);
        return EXIT_FAILURE;
    }
    return dprintf(fd, "corner %s %d %d %d\n", worker, (int)corner[0], (int)corner[1],
                   (int)corner[2]) < 0;
}
