/* What the first device did in a rehearsal: the file `events`, with the programs that it names. */
#pragma once

#include "rehearse/program/program.h"
#include "rehearse/report.h"

struct launched {
    const struct program *program;
    double step_launches;
    double step_compiles;
    double most_live; /* the most HBM that arrays took just before any launch of it */
};

struct replay {
    struct hardware hardware;
    struct launched *programs;
    size_t program_count;

    /* In one step. */
    double resident_bytes; /* the least that arrays take before any of its launches */
    double launches;
    double reads;
    double copied_bytes; /* to and from the host */
    bool repeats;

    double pinned_bytes; /* the most that arrays ever take of the host's memory */
};

int replay_read(struct arena *arena, const struct rehearsal *rehearsal, struct replay *replay,
                struct error *err);
