/* What the environment and the metadata server say about a slice, as text that is not yet checked.
 */
#pragma once

#include "machine/metadata.h"

enum fact_kind {
    FACT_TYPE,
    FACT_TOPOLOGY,
    FACT_HOST_BOUNDS,
    FACT_CHIP_BOUNDS,
    FACT_HOSTS,
    FACT_WORKER_ID,
    FACT_WRAP,
    FACT_TWIST,
    FACT_COUNT,
};

struct fact {
    const char *value; /* NULL if nobody knows */
    const char *source;
    bool is_from_metadata;
};

struct facts {
    struct fact of[FACT_COUNT];
    struct fact process_addresses;
    struct env multislice; /* the MEGASCALE_* variables */
};

/* The environment variable that holds this fact. */
const char *fact_variable(enum fact_kind kind);

/* The variables that say how the slice wraps, and whether it is twisted. */
struct env facts_cabling(struct arena *arena, const struct facts *facts);

/* Whether the fact is a box of that many. */
bool fact_has_volume(struct fact fact, int volume);

/* These three add to `warnings` what they had to leave out. */
struct facts facts_from_env(struct arena *arena, struct env env, struct strings *warnings);
struct facts facts_from_tpu_env(struct arena *arena, struct env tpu_env, struct strings *warnings);
struct facts facts_from_metadata(struct arena *arena, struct metadata *metadata,
                                 struct strings *warnings);

/* `first`, with its gaps filled from `second`. */
struct facts facts_merge(struct arena *arena, struct facts first, const struct facts *second);
