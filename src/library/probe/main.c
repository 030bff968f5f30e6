/* slicerun-probe PLUGIN: opens this host's chips, and tells the launcher where in the pod they lie.
 * slicerun-probe PLUGIN DEVICES: runs the checks of `slicerun test --native` on a slice that large.
 *
 * It is a program of its own because slicerun is linked statically, and so cannot load a plugin. */
#include "base/text.h"
#include "library/probe/check.h"

#include <stdio.h>
#include <stdlib.h>

static bool report_corner(const slicerun_accelerator *accelerator, const char *worker)
{
    int corner[] = {INT32_MAX, INT32_MAX, INT32_MAX};
    const slicerun_device *device;
    for (int i = 0; (device = slicerun_local_device(accelerator, i)); i++) {
        if (!device->has_coordinates) {
            fputs("the plugin's devices have no coordinates\n", stderr);
            return false;
        }
        for (size_t axis = 0; axis < COUNT_OF(corner); axis++) {
            if (device->coordinates[axis] < corner[axis])
                corner[axis] = device->coordinates[axis];
        }
    }
    return report("corner %s %d %d %d", worker, corner[0], corner[1], corner[2]);
}

static bool locate(const char *plugin, const char *worker)
{
    slicerun_accelerator *accelerator;
    slicerun_error *error = slicerun_accelerator_create(plugin, &accelerator);
    if (error)
        fprintf(stderr, "%s\n", slicerun_error_message(error));
    bool has_reported = !error && report_corner(accelerator, worker);
    slicerun_error_destroy(error);
    slicerun_accelerator_destroy(accelerator);
    return has_reported;
}

int main(int argc, char **argv)
{
    const char *worker = getenv("TPU_WORKER_ID");
    int devices;
    if (argc == 2 && worker)
        return locate(argv[1], worker) ? EXIT_SUCCESS : EXIT_FAILURE;
    if (argc == 3 && text_to_int(argv[2], 1, INT32_MAX, &devices))
        return check_all(argv[1], devices) ? EXIT_SUCCESS : EXIT_FAILURE;
    fputs("slicerun-probe is for slicerun's own use; see `slicerun topology --probe` and "
          "`slicerun test --native`\n",
          stderr);
    return 2;
}
