#include "job/interpreter.h"

#include "base/text.h"
#include "io/process.h"
#include "job/remote_paths.h"

static void add_python(const struct invocation *call, struct strings *pythons, const char *path,
                       bool is_remote)
{
    if (!path || strings_contain(*pythons, path))
        return;
    strings_push(call->arena, pythons, path);
    const char *in_home = is_remote ? remote_path_in_home(call, path) : NULL;
    if (in_home)
        strings_push(call->arena, pythons, in_home);
}

/* That of the environment that slicerun was installed in, or NULL. */
static const char *own_python(const struct invocation *call)
{
    return process_find(call->arena,
                        arena_printf(call->arena, "%s/bin/python", call->install.prefix), NULL);
}

struct strings interpreter_for_job(const struct invocation *call, bool is_remote)
{
    struct strings pythons = {0};
    add_python(call, &pythons, call->options.python, is_remote);
    if (call->options.python)
        return pythons;
    add_python(call, &pythons, env_get(call->env, CALLER_PYTHON_VARIABLE), is_remote);

    /* ssh activates no environment, so the one that is active here is looked for there too. */
    const char *active = process_find(call->arena, "python", env_get(call->env, "PATH"));
    if (is_remote && active && *active == '/' && !text_after(active, "/usr/") &&
        !text_after(active, "/bin/"))
        add_python(call, &pythons, active, is_remote);
    strings_extend(call->arena, &pythons, STRINGS("python", "python3"));
    add_python(call, &pythons, own_python(call), is_remote);
    return pythons;
}

const char *interpreter_here(const struct invocation *call)
{
    struct strings pythons = interpreter_for_job(call, false);
    for (size_t i = 0; i < pythons.count; i++) {
        if (process_find(call->arena, pythons.items[i], env_get(call->env, "PATH")))
            return pythons.items[i];
    }
    return call->options.python;
}

struct strings interpreter_for_virtual_tpu(const struct invocation *call)
{
    struct strings wanted = {0};
    const char *named = env_get(call->env, "SLICERUN_VIRTUAL_PYTHON");
    if (named) {
        strings_push(call->arena, &wanted, named);
        return wanted;
    }
    strings_extend(call->arena, &wanted, interpreter_for_job(call, false));
    add_python(call, &wanted, own_python(call), false); /* slicerun[virtual] */
    /* In a checkout, `make env` puts one beside build/. */
    strings_extend(
        call->arena, &wanted,
        STRINGS("python", "python3",
                arena_printf(call->arena, "%s/../.venv/bin/python", call->install.prefix)));
    struct strings found = {0};
    for (size_t i = 0; i < wanted.count; i++) {
        const char *path = process_find(call->arena, wanted.items[i], env_get(call->env, "PATH"));
        if (path && !strings_contain(found, path))
            strings_push(call->arena, &found, path);
    }
    return found;
}
