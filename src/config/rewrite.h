/* Saves an edited config, and disturbs the user's file as little as it can. */
#pragma once

#include "config/config.h"

/* The text for `edited`, which was made from `old->root`: JSON if the path ends with .json, as
 * Accelerate expects. Returns false if comments may have been lost. */
bool rewrite_render(const struct config *old, const struct node *edited, struct buf *out);

/* One line for each key that differs. */
struct strings rewrite_changes(struct arena *arena, const struct node *old,
                               const struct node *edited);

/* modernize.c */

/* The config's tree, with the keys, spellings and types that Accelerate now expects. It means the
 * same to slicerun. */
struct node config_modernize(struct arena *arena, const struct config *config);
