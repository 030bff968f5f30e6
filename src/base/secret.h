/* Keeps secrets out of what slicerun prints and stores. Workers get the real values. */
#pragma once

#include "base/arena.h"

#include <stdbool.h>

#define SECRET_MASK "***"

/* Whether a variable is known to describe the set-up, and to hold no secret. */
bool secret_spares_variable(const char *name);

/* HF_TOKEN and --api-key are such names; --tokenizer is not. */
bool secret_is_named(const char *name);

/* The size of the token that `text` starts with, if it is of a kind that says what it is; or 0. */
size_t secret_token_size(const char *text);

/* Appends `text` without such tokens, the credentials and queries of URLs, and what it assigns to
 * the names of secrets. */
void secret_mask_message(struct buf *out, const char *text);

/* The same for a command or a variable's value, where the word after `--token` is a secret too. */
const char *secret_mask_text(struct arena *arena, const char *text);

/* The same for arguments. It also masks what --env gives to a variable that is not spared. */
struct strings secret_mask_words(struct arena *arena, struct strings words);
