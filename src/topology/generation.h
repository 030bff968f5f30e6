/* What differs between TPU generations. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { GOOGLE_PCI_VENDOR = 0x1ae0 };

struct generation {
    const char *name;        /* "v5e" */
    const char *type_prefix; /* "v5litepod": the spelling of the API and the metadata */
    const char *alias;       /* another spelling in use, or NULL */
    const char *device_kind; /* as PJRT reports it */

    unsigned pci_device;
    unsigned pci_subsystem; /* 0 where the device id is enough */
    bool uses_vfio;         /* /dev/vfio/N rather than /dev/accelN */

    int axes;             /* 2 or 3 */
    int cores_per_chip;   /* the N of "v4-N" counts cores */
    int devices_per_chip; /* fewer than the cores where two are fused into one device */
    int nodes_per_chip;   /* PCI functions; each has a device node, and one owner at a time */
    int usable_hbm_mib;   /* per device, from the limits that out-of-memory errors quote */

    int min_chips;
    int max_chips;
    int min_pod_chips; /* the smallest slice beyond one host */
    int max_host_chips;
    bool publishes_wrap; /* false where nobody has documented which axes wrap around */
};

extern const struct generation GENERATIONS[];
extern const size_t GENERATION_COUNT;

/* Both return NULL for what they do not know. Names match in any spelling and letter case. */
const struct generation *generation_by_name(const char *name);
const struct generation *generation_by_pci_id(unsigned device, unsigned subsystem);

int64_t generation_usable_hbm(const struct generation *generation);

/* The published RAM of a host with this many chips, or 0. */
int64_t generation_host_ram(const struct generation *generation, int chips);

/* The devices that a process gets by opening one node: 2 on v2 and v3, else 1. */
int generation_devices_per_node(const struct generation *generation);
