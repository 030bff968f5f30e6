/* Finds TPU chips on the PCI bus. */
#pragma once

#include "topology/generation.h"

struct pci_chips {
    const struct generation *generation; /* NULL if there are none, or if we do not know theirs */
    int count;
    unsigned device; /* their PCI id */
};

/* `root` is what stands for "/": empty on a real host. */
struct pci_chips pci_find_chips(const char *root);

bool pci_is_compute_engine(const char *root);
