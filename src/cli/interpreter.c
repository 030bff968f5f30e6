#include "cli/interpreter.h"

#include "io/process.h"

struct strings interpreter_for_job(const struct invocation *call)
{
    struct strings pythons = {0};
    if (call->options.python)
        strings_push(call->arena, &pythons, call->options.python);
    else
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
    strings_extend(call->arena, &wanted, interpreter_for_job(call));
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
