/* How a model's training state is spread over the devices. python/slicerun/_shard carries it out.
 */
#pragma once

#include "base/env.h"

/* In order of simplicity. */
enum sharding { SHARDING_REPLICATED, SHARDING_OPTIMIZER, SHARDING_FSDP, SHARDING_COUNT };

struct shard_request {
    bool is_wanted;
    bool uses_spmd; /* torch_xla's way: one process on each host drives all its devices */
    enum sharding sharding;
    bool checkpoints; /* each layer's activations are computed again for the backward pass */
};

/* The word that --shard takes. */
const char *sharding_name(enum sharding sharding);
bool sharding_by_name(const char *name, enum sharding *sharding);

void sharding_set_variables(struct arena *arena, struct shard_request request, struct env *env);

/* "--shard fsdp --gradient-checkpointing". */
const char *sharding_flags(struct arena *arena, const char *name, bool checkpoints);
