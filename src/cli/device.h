/* Which kind of device a command runs on, from its flags, the config and the machine. */
#pragma once

#include "cli/target.h"

/* Fills in the target's place, device and needs_tpu. */
int device_choose(const struct invocation *call, const struct config *config, struct target *target,
                  struct error *err);
