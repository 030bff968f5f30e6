/* What an Accelerate config for FSDP or DeepSpeed's ZeRO comes to on a TPU. */
#pragma once

#include "config/config.h"

struct config_sharding {
    const char *name; /* a value of --shard; NULL if the config shards nothing */
    bool checkpoints;
    struct strings lost; /* its keys that ask for something which --shard does not do */
};

bool config_is_for_sharding(const struct config *config);

/* It reads deepspeed_config_file, if there is one. */
struct config_sharding config_sharding(struct arena *arena, const struct config *config);

/* "--shard fsdp --gradient-checkpointing". */
const char *config_sharding_flags(struct arena *arena, struct config_sharding sharding);
