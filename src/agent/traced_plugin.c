/* Puts the tracer where a process's framework will look for its PJRT plugin. */
#include "agent/tracing.h"

#include "base/text.h"
#include "framework/packages/libtpu.h"
#include "io/install.h"
#include "io/process.h"
#include "wire/trace_memory.h"

#include <string.h>
#include <unistd.h>

#define JAX_PLUGINS "PJRT_NAMES_AND_LIBRARY_PATHS"

/* The plugin at `path` is chosen by setting `variable` to `prefix` and that path. */
struct choice {
    const char *variable;
    const char *prefix;
    const char *path;
};

static int choose_libtpu(struct arena *arena, const char *python, struct env env,
                         struct choice *choice, struct error *err)
{
    if (!python)
        python = process_find(arena, "python3", env_get(env, "PATH"));
    *choice = (struct choice){"TPU_LIBRARY_PATH", "", libtpu_find(arena, python, env)};
    if (choice->path)
        return 0;
    error_set(err, "--trace finds no libtpu to stand in front of");
    return error_hint(err, "install it with pip, or name it with --env TPU_LIBRARY_PATH=FILE");
}

static int choose_jax_plugin(struct arena *arena, const char *list, struct choice *choice,
                             struct error *err)
{
    const char *colon = strchr(list, ':');
    if (!colon || strchr(list, ',') || text_ends_with(list, ".json")) {
        error_set(err, "--trace follows one plugin, but " JAX_PLUGINS " is '%s'", list);
        return error_hint(err, "set it to one NAME:LIBRARY");
    }
    *choice = (struct choice){JAX_PLUGINS, arena_strndup(arena, list, (size_t)(colon + 1 - list)),
                              colon + 1};
    return 0;
}

static int choose(struct arena *arena, const char *python, struct env env, struct choice *choice,
                  struct error *err)
{
    const char *device = env_get(env, "PJRT_DEVICE");
    *choice = (struct choice){"PJRT_LIBRARY_PATH", "", env_get(env, "PJRT_LIBRARY_PATH")};
    if (text_equal(device, "LIBRARY") && choice->path)
        return 0;
    if (text_equal(device, "TPU"))
        return choose_libtpu(arena, python, env, choice, err);
    if (env_get(env, JAX_PLUGINS))
        return choose_jax_plugin(arena, env_get(env, JAX_PLUGINS), choice, err);
    error_set(err, "--trace has nothing to trace: this job uses no TPU, and names no PJRT plugin");
    return error_hint(err, "try it with --virtual v5e-4, or name a plugin: for JAX in " JAX_PLUGINS
                           ", for torch_xla in PJRT_LIBRARY_PATH with PJRT_DEVICE=LIBRARY");
}

int traced_plugin_insert(struct arena *arena, const char *python, struct env *edits,
                         struct error *err)
{
    struct env env = env_from_strings(arena, environ);
    env_apply(arena, &env, *edits);
    struct install install;
    struct choice choice;
    if (choose(arena, python, env, &choice, err) < 0 || install_find(arena, &install, err) < 0 ||
        install_check_file(install.tracer, err) < 0)
        return -1;
    /* A traced job may launch another, whose plugin is then already known. */
    if (!text_ends_with(choice.path, INSTALL_TRACER)) {
        if (strchr(choice.path, '/') && access(choice.path, R_OK) < 0)
            return error_errno(err, "--trace cannot read %s, which %s names", choice.path,
                               choice.variable);
        env_set(arena, edits, TRACE_PLUGIN_VARIABLE, choice.path);
    }
    env_set(arena, edits, choice.variable,
            arena_printf(arena, "%s%s", choice.prefix, install.tracer));
    return 0;
}
