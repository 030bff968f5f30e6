/* slicerun reads old and loosely written configs. Accelerate reads only today's. */
#pragma once

#include "config/config.h"

/* The config's tree, with the keys, spellings and types that Accelerate now expects. It means the
 * same to slicerun. */
struct node config_modernize(struct arena *arena, const struct config *config);
