/* A log goes on after writes have failed, as they do on a full disk, and says what it lacks. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A zeroed struct has lost nothing. */
struct gap {
    uint64_t bytes; /* lost since the last mark */
    int cause;
};

/* Marks the gap first, if there is one; with no bytes, that is all. Returns errno, or 0. */
int gap_write(struct gap *gap, int fd, const char *bytes, size_t size);
