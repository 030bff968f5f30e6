/* Prints the topology as JSON, or the error. It is also valid C99 and C++. */
#include <slicerun/slicerun.h>

#include <stdio.h>

int main(void)
{
    slicerun_topology t = SLICERUN_TOPOLOGY_DEFAULTS;
    slicerun_error *error = slicerun_topology_get(&t);
    if (error)
        printf("{\"code\": %d}\n", (int)slicerun_error_code(error));
    else
        printf("{\"type\": \"%s\", \"host\": [%d, %d], \"chips\": %d, \"devices\": %d, "
               "\"grid\": [%d, %d, %d], \"hbm_gib\": %d}\n",
               t.accelerator_type, t.host_index, t.host_count, t.chip_count, t.device_count,
               t.chip_grid[0], t.chip_grid[1], t.chip_grid[2], (int)(t.hbm_bytes >> 30));
    slicerun_error_destroy(error);
    return 0;
}
