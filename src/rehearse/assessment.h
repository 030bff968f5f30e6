/* All that is concluded from a rehearsal, and the parts that conclude and print it. */
#pragma once

#include "base/text.h"
#include "rehearse/memory.h"

struct slice_advice {
    struct type_name type;
    double peak_bytes;
    double limit;
    bool splits_batch; /* the whole batch stays as it is, and not each device's */
};

struct pitfall {
    const char *kind;
    const char *message;
};

struct assessment {
    const struct rehearsal *rehearsal;
    struct replay replay;
    struct memory_use memory;
    struct timing step; /* of one device */
    double flops;       /* of all the devices */
    double share_of_peak;
    enum limit limit;
    double host_bytes;

    struct slice_advice *slices; /* that would do; the first is the nearest to the one asked for */
    size_t slice_count;
    struct strings remedies;
    struct pitfall *pitfalls;
    size_t pitfall_count;
    struct strings notes;
};

struct byte_count assessed_size(double bytes);

/* advice.c: `slices` and `remedies`, where the likely peak reaches the limit. */
void assessment_add_advice(struct arena *arena, struct assessment *assessment);

/* pitfalls.c: `pitfalls`, and notes on what could not be counted. */
void assessment_add_pitfalls(struct arena *arena, struct assessment *assessment);

/* report_text.c and report_json.c. */
void assessment_append_text(struct arena *arena, struct buf *out, const struct assessment *a);
void assessment_append_json(struct buf *out, const struct assessment *a);
