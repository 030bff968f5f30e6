/* What --shard and --gradient-checkpointing ask of a launch. */
#pragma once

#include "job/run.h"

/* Sets `request->shard`, once the request has its command and traits, and warns if the model will
 * not fit. */
int shard_choose(const struct run *run, struct request *request, struct error *err);
