/* Decides what a report that will be posted in public may show. */
#pragma once

#include "config/config.h"

/* Masks the credentials and query of a URL, the value of a word such as `--token=x`, and bytes that
 * are not UTF-8. Null for NULL. */
struct node secrets_mask_text(struct arena *arena, const char *text);

/* An error about a file may quote what it found there. */
struct node secrets_mask_quotes(struct arena *arena, const char *message);

/* The config's keys, without its commands or the values of variables that are not allowed. */
struct node secrets_mask_config(struct arena *arena, const struct config *config);

/* What to hide in other programs' output, which may quote anything that they were given. */
struct secrets {
    struct strings values;
    bool hides_quotes; /* the config cannot be read, and errors will quote it */
};

/* The values of variables that are named as secrets, and of those from --env (`assignments`) and
 * the config that are not allowed. */
struct secrets secrets_gather(struct arena *arena, struct env env, struct strings assignments,
                              const char *config_file);

/* Hides those in every text of a tree, and masks it as secrets_mask_text does. */
struct node secrets_mask_all(struct arena *arena, const struct secrets *secrets, struct node node);

/* slicerun's arguments, without the values that --env gives to variables that are not allowed. */
struct strings secrets_mask_env_flags(struct arena *arena, struct strings words);
