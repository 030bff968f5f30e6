/* What the two halves of describe_slice share. */
#pragma once

#include "machine/describe.h"

struct reading {
    struct arena *arena;
    const struct fact *of;
    struct pci_chips chips;
    struct strings names; /* as listed, not yet checked */
    struct slice *slice;
    struct error *err;
};

/* Adds the next step to the error, which depends on where the wrong fact came from. */
int reading_blame(const struct reading *r, struct fact fact);

/* Finds the hosts of a slice whose shape is known, and which of them this machine is. */
int reading_find_workers(const struct reading *r, struct fact addresses);
