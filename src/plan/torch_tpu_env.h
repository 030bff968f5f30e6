/* What TorchTPU asks of a launcher, beyond torchrun's variables. It derives libtpu's from these. */
#pragma once

#include "plan/planner.h"

/* `env` must have the process's other TPU variables already. */
void torch_tpu_env_set(const struct planner *p, struct env *env, size_t slice, int host);
