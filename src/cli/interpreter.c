#include "cli/interpreter.h"

#include "base/text.h"
#include "cli/remote_paths.h"
#include "io/process.h"

static void add_with_home_form(const struct invocation *call, struct strings *pythons,
                               const char *path)
{
    const char *in_home = remote_path_in_home(call, path);
    strings_push(call->arena, pythons, path);
    if (in_home)
        strings_push(call->arena, pythons, in_home);
}

struct strings interpreter_for_job(const struct invocation *call, bool is_remote)
{
    struct strings pythons = {0};
    if (call->options.python && !is_remote)
        strings_push(call->arena, &pythons, call->options.python);
    else if (call->options.python)
        add_with_home_form(call, &pythons, call->options.python);
    if (call->options.python)
        return pythons;

    /* ssh activates no environment, so the one that is active here is looked for there too. */
    const char *active = process_find(call->arena, "python", env_get(call->env, "PATH"));
    if (is_remote && active && *active == '/' && !text_after(active, "/usr/") &&
        !text_after(active, "/bin/"))
        add_with_home_form(call, &pythons, active);
    strings_extend(call->arena, &pythons, STRINGS("python", "python3"));
    return pythons;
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
