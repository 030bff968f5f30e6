/* A device's HBM at the fullest moment of a rehearsal. */
#pragma once

#include "rehearse/replay.h"

enum memory_verdict { MEMORY_FITS, MEMORY_DEPENDS, MEMORY_TOO_LARGE };

enum memory_part {
    PART_RESIDENT,
    PART_RESULTS,   /* new values of the resident arrays, while the old ones are still held */
    PART_GRADIENTS, /* and whatever else has the sizes of a weight */
    PART_GATHERED,
    PART_ACTIVATIONS,
    PART_COUNT,
};

/* Arrays of one shape, from one line of the user's code. */
struct array_group {
    enum memory_part part;
    const struct node *example;
    uint64_t key;
    double count;
    double bytes; /* of them all */
    const char *shape;
    const char *origin;
};

struct memory_use {
    double limit;
    double peak[BOUND_COUNT];
    enum memory_verdict verdict;
    const struct launched *fullest;
    double parts[PART_COUNT]; /* of the likely peak */
    double sharded_share;     /* of the resident bytes: what more devices would divide */
    bool shards_state;        /* some sharded argument is updated, and so is no batch */
    struct array_group *largest;
    size_t largest_count;
};

struct memory_use memory_assess(struct arena *arena, const struct replay *replay);

const char *memory_verdict_name(enum memory_verdict verdict);
