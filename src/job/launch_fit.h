/* Memory at launch: what can be told from the script's arguments and a model on this machine. */
#pragma once

#include "job/run.h"

/* Both set `request->stores_bf16`, with a warning, for mixed precision that fits no other way. */

/* Sets `request->shard` for --shard auto, and says why. */
void launch_fit_choose(const struct run *run, struct request *request);

/* Warns if the model will not fit as `request` has it. */
void launch_fit_check(const struct run *run, struct request *request);
