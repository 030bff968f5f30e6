/* Follows the process's client: its opening, its devices and their memory. */
#pragma once

#include "pjrt/calls.h"

void devices_intercept(PJRT_Api *api);

/* With the ledger locked. Its place among the process's devices in order of id, else 0. */
size_t devices_index(const PJRT_Device *device);

/* With the ledger locked. True at most ten times a second. */
bool devices_is_sample_due(uint64_t now_ns);

/* Asks each device what HBM it uses. */
void devices_sample_hbm(void);
