/* Compute Engine's warnings that it is about to stop this machine. */
#pragma once

#include <stdbool.h>

struct notices {
    bool has_looked;
    char server[256]; /* empty where there is none to ask */
    unsigned polls;
    bool is_maintenance_due;
};

/* Start from a zeroed struct. Blocks for a few seconds at worst. */
bool notices_poll(struct notices *notices);
