/* How long one device takes over a program. */
#pragma once

#include "rehearse/program/links.h"

enum bound { LOW, LIKELY, HIGH, BOUND_COUNT };

/* What the device is waiting for. */
enum limit { BY_ARITHMETIC, BY_MEMORY, BY_LINKS, BY_HOST, LIMIT_COUNT };

struct timing {
    double seconds[BOUND_COUNT][LIMIT_COUNT];
    double flops; /* of matrix products, convolutions and kernels */
    double collective_bytes;
};

struct timing timing_of(const struct hardware *hardware, const struct hlo_module *module,
                        const struct block *entry);

void timing_add(struct timing *sum, const struct timing *more, double times);
double timing_total(const struct timing *timing, enum bound bound);

/* The share of the matrix unit that a product's sizes can fill. */
double timing_fill(const struct hardware *hardware, struct hlo_product product);
