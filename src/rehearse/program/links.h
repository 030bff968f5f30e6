/* How long a collective takes, with the links at their full rates. */
#pragma once

#include "rehearse/program/graph.h"
#include "topology/shape.h"

struct hardware {
    struct shape shape; /* of one slice */
    int slices;
};

int hardware_devices(const struct hardware *hardware);

/* The whole array that the group gathers or reduces, or that each device sends. */
double collective_bytes(const struct block *block, const struct node *collective);

/* The devices that take part, with this one. */
double collective_size(const struct hardware *hardware, const struct node *collective);

double collective_seconds(const struct hardware *hardware, const struct block *block,
                          const struct node *collective);

const char *collective_name(const struct node *collective);
