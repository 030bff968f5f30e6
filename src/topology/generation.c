#include "topology/generation.h"

#include "base/compiler.h"

#include <strings.h>

/* clang-format off */
const struct generation GENERATIONS[] = {
    /*                                               PCI            vfio  axes  per chip:        HBM     chips:
     * name   type prefix  alias     device kind     device  subsystem          cores devs nodes MiB     min max   pod host  wrap */
    {"v2",    "v2",        NULL,     "TPU v2",       0x0027, 0x004e, false, 2,  2,    2,   1,    7660,   4,  256,  16, 4,    false},
    {"v3",    "v3",        NULL,     "TPU v3",       0x0027, 0x004f, false, 2,  2,    2,   1,    15852,  4,  1024, 16, 4,    false},
    {"v4",    "v4",        NULL,     "TPU v4",       0x005e, 0,      false, 3,  2,    1,   1,    31488,  4,  4096, 8,  4,    true},
    {"v5e",   "v5litepod", "v5lite", "TPU v5 lite",  0x0063, 0,      true,  2,  1,    1,   1,    16128,  1,  256,  16, 8,    true},
    {"v5p",   "v5p",       NULL,     "TPU v5",       0x0062, 0,      true,  3,  2,    1,   1,    98038,  4,  8960, 8,  4,    true},
    {"v6e",   "v6e",       NULL,     "TPU v6 lite",  0x006f, 0,      true,  2,  1,    1,   1,    32000,  1,  256,  16, 8,    true},
    {"tpu7x", "tpu7x",     "v7x",    "TPU7x",        0x0076, 0,      true,  3,  2,    2,   2,    97024,  1,  9216, 8,  4,    true},
};
/* clang-format on */

const size_t GENERATION_COUNT = COUNT_OF(GENERATIONS);

const struct generation *generation_by_name(const char *name)
{
    for (const struct generation *g = GENERATIONS; g < GENERATIONS + GENERATION_COUNT; g++) {
        if (strcasecmp(name, g->name) == 0 || strcasecmp(name, g->type_prefix) == 0 ||
            (g->alias && strcasecmp(name, g->alias) == 0))
            return g;
    }
    return NULL;
}

const struct generation *generation_by_pci_id(unsigned device, unsigned subsystem)
{
    for (const struct generation *g = GENERATIONS; g < GENERATIONS + GENERATION_COUNT; g++) {
        if (g->pci_device == device && (!g->pci_subsystem || g->pci_subsystem == subsystem))
            return g;
    }
    return NULL;
}

int64_t generation_usable_hbm(const struct generation *generation)
{
    return (int64_t)generation->usable_hbm_mib * 1024 * 1024;
}

int64_t generation_host_ram(const struct generation *generation, int chips)
{
    static const struct {
        const char *name;
        int chips;
        int gigabytes;
    } HOSTS[] = {{"v3", 4, 340},   {"v4", 4, 407},   {"v5e", 1, 48},  {"v5e", 4, 192},
                 {"v5e", 8, 384},  {"v5p", 4, 448},  {"v6e", 1, 176}, {"v6e", 4, 720},
                 {"v6e", 8, 1440}, {"tpu7x", 4, 960}};
    for (size_t i = 0; i < COUNT_OF(HOSTS); i++) {
        if (HOSTS[i].chips == chips && strcasecmp(HOSTS[i].name, generation->name) == 0)
            return HOSTS[i].gigabytes * INT64_C(1000000000);
    }
    return 0;
}

int generation_devices_per_node(const struct generation *generation)
{
    return generation->devices_per_chip / generation->nodes_per_chip;
}
