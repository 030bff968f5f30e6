/* A set of environment variables, in the order first set.
 *
 * It serves as a whole environment or as edits to one: a NULL value means "remove this". Names
 * and values are borrowed, and must outlive the set. */
#pragma once

#include "base/arena.h"

#include <stddef.h>

struct env_var {
    const char *name;
    const char *value;
};

struct env {
    struct env_var *vars;
    size_t count;
};

struct env env_from_strings(struct arena *arena, char *const *assignments);

void env_set(struct arena *arena, struct env *env, const char *name, const char *value);
void env_set_int(struct arena *arena, struct env *env, const char *name, long value);
void env_apply(struct arena *arena, struct env *env, struct env edits);

/* NULL when the variable is missing, removed or empty. */
const char *env_get(struct env env, const char *name);

/* "NAME=value" for each variable that has a value, ready for execve. */
struct strings env_to_strings(struct arena *arena, struct env env);

/* `name` in the XDG folder that `variable` gives, or else in `usual` under the home; or NULL. */
const char *env_xdg_path(struct arena *arena, struct env env, const char *variable,
                         const char *usual, const char *name);

/* Hugging Face's folder, by its own rule. It may start with "~", which is yet to be expanded. */
const char *env_hf_home(struct arena *arena, struct env env);
