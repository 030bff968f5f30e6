/* Which kind of device a command runs on, from its flags, the config and the machine. */
#pragma once

#include "job/target.h"

/* Fills in the target's place, device, needs_tpu and needs_gpus. */
int device_choose(const struct invocation *call, const struct config *config, struct target *target,
                  struct error *err);

/* The value for CUDA_VISIBLE_DEVICES, or NULL for all GPUs. */
const char *device_gpu_ids(const struct options *options, const struct config *config);

bool device_uses_fsdp(const struct invocation *call, const struct config *config);
