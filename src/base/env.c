#include "base/env.h"

#include "base/text.h"

#include <string.h>

static struct env_var *find(struct env env, const char *name)
{
    for (size_t i = 0; i < env.count; i++) {
        if (strcmp(env.vars[i].name, name) == 0)
            return &env.vars[i];
    }
    return NULL;
}

struct env env_from_strings(struct arena *arena, char *const *assignments)
{
    struct env env = {0};
    for (; *assignments; assignments++) {
        const char *equals = strchr(*assignments, '=');
        if (equals) {
            char *name = arena_strndup(arena, *assignments, (size_t)(equals - *assignments));
            env_set(arena, &env, name, equals + 1);
        }
    }
    return env;
}

void env_set(struct arena *arena, struct env *env, const char *name, const char *value)
{
    struct env_var *var = find(*env, name);
    if (!var) {
        env->vars = arena_grow(arena, env->vars, env->count, sizeof *env->vars);
        var = &env->vars[env->count++];
    }
    *var = (struct env_var){name, value};
}

void env_set_int(struct arena *arena, struct env *env, const char *name, long value)
{
    env_set(arena, env, name, arena_printf(arena, "%ld", value));
}

void env_apply(struct arena *arena, struct env *env, struct env edits)
{
    for (size_t i = 0; i < edits.count; i++)
        env_set(arena, env, edits.vars[i].name, edits.vars[i].value);
}

const char *env_get(struct env env, const char *name)
{
    const struct env_var *var = find(env, name);
    return var && !text_is_empty(var->value) ? var->value : NULL;
}

struct strings env_to_strings(struct arena *arena, struct env env)
{
    struct strings list = {0};
    for (size_t i = 0; i < env.count; i++) {
        const struct env_var *var = &env.vars[i];
        if (!var->value)
            continue;
        char *text = arena_array(arena, strlen(var->name) + strlen(var->value) + 2, 1);
        stpcpy(stpcpy(stpcpy(text, var->name), "="), var->value);
        strings_push(arena, &list, text);
    }
    return list;
}

const char *env_xdg_path(struct arena *arena, struct env env, const char *variable,
                         const char *usual, const char *name)
{
    const char *folder = env_get(env, variable);
    const char *home = env_get(env, "HOME");
    if (folder && *folder == '/')
        return arena_printf(arena, "%s/%s", folder, name);
    return home && *home == '/' ? arena_printf(arena, "%s/%s/%s", home, usual, name) : NULL;
}

const char *env_hf_home(struct arena *arena, struct env env)
{
    const char *home = env_get(env, "HF_HOME");
    const char *caches = env_get(env, "XDG_CACHE_HOME");
    return home ? home : arena_printf(arena, "%s/huggingface", caches ? caches : "~/.cache");
}
