/* The answer of `slicerun estimate-memory`, and its two forms. */
#pragma once

#include "estimate/fit.h"

/* A row of the table that `accelerate estimate-memory` prints. */
struct dtype_row {
    const char *dtype;
    double largest_layer;
    double total;
    double training; /* 0 for a type that cannot be trained */
};

struct slice_offer {
    struct type_name type;
    double hbm;
    struct footprint footprint;
};

struct estimate {
    struct scenario scenario;
    const char *type; /* of the slice, or NULL */
    bool is_virtual;

    struct dtype_row *rows;
    size_t row_count;

    struct footprint plans[MEMORY_PLAN_COUNT];
    struct footprint best; /* recommended if it fits */
    const char *command;   /* that launches it, or NULL */

    struct slice_offer *offers; /* where nothing fits, or there is no slice */
    size_t offer_count;
    struct strings remedies; /* what else would make it fit */

    struct strings exact; /* the names of the figures of each kind */
    struct strings estimated;
    struct strings notes;
};

void estimate_append_text(struct arena *arena, struct buf *out, const struct estimate *estimate);
void estimate_append_json(struct buf *out, const struct estimate *estimate);
