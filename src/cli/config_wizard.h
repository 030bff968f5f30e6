/* Decides what a config should say, from what this machine has and what the user answers. */
#pragma once

#include "cli/command.h"
#include "config/config.h"

/* Edits `map`, which starts as the keys of `old`. Unless it `asks`, it takes every offer. */
int wizard_run(const struct invocation *call, const struct config *old, bool asks, struct node *map,
               struct error *err);
