/* Decides what a report that will be posted in public may show. */
#pragma once

#include "config/config.h"

/* Whether a variable is known to describe the set-up, and to hold no secret. */
bool secrets_allow_variable(const char *name);

/* Masks the credentials and query of a URL, the value of a word such as `--token=x`, and bytes that
 * are not UTF-8. Null for NULL. */
struct node secrets_mask_text(struct arena *arena, const char *text);

/* An error about a file may quote what it found there. */
struct node secrets_mask_quotes(struct arena *arena, const char *message);

/* The config's keys, without its commands or the values of variables that are not allowed. */
struct node secrets_mask_config(struct arena *arena, const struct config *config);
