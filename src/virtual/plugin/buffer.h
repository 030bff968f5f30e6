/* A handle to an array that the executor holds. */
#pragma once

#include "pjrt/array.h"
#include "virtual/plugin/device.h"

#include <stdatomic.h>

struct PJRT_Buffer {
    uint64_t id;
    PJRT_Memory *memory;
    PJRT_Event *ready;
    atomic_bool is_deleted;
    struct array_shape shape;
    const char *layout;    /* as XLA prints it, or "" for row-major. The data is always row-major */
    uint64_t dynamic_axes; /* a bit for each axis whose size is only a bound; see bounded.c */
    struct extent *extent; /* bounded.c's, once it has been asked for */

    /* rehearsal.c's. */
    bool is_held;
    struct {
        uint64_t launch; /* the one that made it, or else the first after it came from the host */
        bool is_computed;
    } origin;

    int64_t sizes_then_axis_order[];
};

/* Copies `layout`, and takes a reference to `ready`. The caller accounts for the HBM. NULL without
 * memory. */
PJRT_Buffer *buffer_create(uint64_t id, PJRT_Memory *memory, struct array_shape shape,
                           const char *layout, PJRT_Event *ready);

/* The same, with a new id and with its HBM reserved. On failure `*buffer` is NULL. */
PJRT_Error *buffer_allocate(PJRT_Memory *memory, struct array_shape shape, const char *layout,
                            PJRT_Event *ready, PJRT_Buffer **buffer);

void buffer_put_shape(struct buf *frame, const PJRT_Buffer *buffer);

/* Frees a handle that the executor and the ledger never saw. Accepts NULL. */
void buffer_discard(PJRT_Buffer *buffer);

/* Frees the array and the handle. */
void buffer_destroy(PJRT_Buffer *buffer);

/* Frees an array whose HBM has passed to a program's result. */
void buffer_donate(PJRT_Buffer *buffer);

int64_t buffer_hbm_bytes(const PJRT_Buffer *buffer);
PJRT_Error *buffer_check_live(const PJRT_Buffer *buffer);

void buffer_install(PJRT_Api *api);
