/* What a training script's arguments say about its memory, by the names that Trainer, Transformers'
 * examples and TRL give them. */
#pragma once

#include "base/arena.h"
#include "estimate/workload.h"

struct script_arguments {
    const char *model; /* or NULL */

    /* A batch or a length that was not given is 0. */
    struct workload work;
    bool names_precision; /* that the weights are loaded in */
    bool mixes_precision;
    const char *unknown_optimizer; /* or NULL */

    const char *gpu_sharding; /* "--fsdp", "--deepspeed" or NULL */
    bool checkpoints;
    bool shows_training;
    bool manages_memory; /* it shards or quantizes the model by itself */
};

struct script_arguments script_arguments_read(struct arena *arena, struct strings words);
