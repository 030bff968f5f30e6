/* The keys that any version of Accelerate writes, and what each one sets. */
#pragma once

#include "config/config.h"
#include "config/tree.h"

/* Adds the keys of `map` to `config`, whose path must be set. */
int keys_read(struct arena *arena, const struct node *map, struct config *config,
              struct error *err);
