/* Finds the training step among the programs that a script has launched.
 *
 * Much repeats that is no step: making alike layers, drawing data, and the passes that gradient
 * accumulation adds up. A step is told from these by what it does with the device's arrays. */
#pragma once

#include "base/arena.h"

#include <stdint.h>

/* Bytes are one device's, without padding. */
struct argument {
    uint64_t age;     /* in launches: 1 if the last one made it, 0 if it has come since */
    bool is_computed; /* by a program, and not sent by the host */
    uint64_t sizes;   /* a hash of its axes' sizes */
    int64_t bytes;
};

struct program_launch {
    uint64_t kind; /* the same for a program that is compiled again, even for other inputs */
    size_t line;   /* in the file `events` */
    int64_t held;  /* by all arrays, just before it */
    int64_t result_bytes;
    const struct argument *arguments;
    size_t argument_count;
};

/* Start from a zeroed struct. */
struct steps {
    struct arena arena;
    struct program_launch *launches;
    size_t launch_count;
    struct beat *beats; /* the launches that are large enough to go by */
    size_t beat_count;
    size_t next_look; /* a count of beats */
};

struct step {
    size_t start; /* the first of its lines in `events`, and one past the last */
    size_t end;
    size_t count; /* how often it was seen; if 0, nothing repeats and the rest is 0 too */
    bool updates; /* or else it may be no training step */
};

/* Copies the arguments. */
void steps_add(struct steps *steps, struct program_launch launch);

/* Whether the launch that was added last need not run, since enough steps came before it: `wanted`,
 * or for 0 as many as it takes to be sure. */
bool steps_suffice(struct steps *steps, size_t wanted);

/* `line_count` is that of `events`. */
struct step steps_find(const struct steps *steps, size_t line_count);
