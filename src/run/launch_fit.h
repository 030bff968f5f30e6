/* Memory at launch: what can be told from the script's arguments and a model on this machine. */
#pragma once

#include "run/run.h"

/* Sets `request->shard` for --shard auto, and says why. */
void launch_fit_choose(const struct run *run, struct request *request);

/* Warns if the model will not fit as `request` has it. */
void launch_fit_warn(const struct run *run, const struct request *request);
