/* Decides what a config should say, from what this machine has and what the user answers. */
#pragma once

#include "base/error.h"
#include "cli/command.h"
#include "config/config.h"
#include "config/tree.h"

/* Edits `map`, which starts as the keys of `old`. Unless it `asks`, it takes every offer. */
int wizard_run(const struct invocation *call, const struct config *old, bool asks, struct node *map,
               struct error *err);

/* config_prompt.c */

/* The answer is one of `choices`, by name or by its number from 1; else, with a `max`, a number;
 * else one word. */
struct prompt {
    const char *text;
    const char *offer;   /* what an empty answer means, or NULL */
    const char *choices; /* with "|" between them */
    int min, max;
    int multiple_of;     /* or 0 */
    const char *omitted; /* a word that gives null instead, or NULL */
};

/* Fails only when the input ends. */
int prompt_ask(struct arena *arena, const struct prompt *prompt, struct node *answer,
               struct error *err);

/* What an empty answer gives. The prompt must have an offer. */
struct node prompt_default(struct arena *arena, const struct prompt *prompt);

bool prompt_accepts(struct arena *arena, const struct prompt *prompt, const char *text);
