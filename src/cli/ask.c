/* `slicerun ask`: what the Python package would otherwise have to know too.
 *
 *     ask gpus                 how many a process here may use
 *     ask framework A,B C,D    that of the first list of packages that implies one, or nothing */
#include "base/message.h"
#include "base/text.h"
#include "cli/command.h"
#include "framework/script/signs.h"
#include "machine/machine.h"
#include "machine/processors.h"

/* Accelerate also drives other backends of torch, and JAX code borrows torch's data loader. */
static const struct framework *implied_by(struct strings packages)
{
    sign_set signs = 0;
    for (size_t i = 0; i < packages.count; i++)
        signs |= signs_of_import(packages.items[i]);
    for (const struct framework *const *row = FRAMEWORKS; *row; row++) {
        if (*row != &TORCH_XLA && *row != &JAX && signs & 1U << SIGN_OF(*row))
            return *row;
    }
    if (signs & 1U << SIGN_XLA)
        return &TORCH_XLA;
    if (signs & 1U << SIGN_JAX)
        return &JAX;
    return signs & (1U << SIGN_TORCH | 1U << SIGN_LIGHTNING) ? &TORCH_XLA : NULL;
}

int ask_main(struct arena *arena, struct strings arguments, struct env env, struct error *err)
{
    const char *question = arguments.count ? arguments.items[0] : NULL;
    SCOPED_BUF answer = {0};
    if (text_equal(question, "gpus")) {
        buf_printf(&answer, "%d\n", processors_count(machine_root(env), env).gpus);
    } else if (text_equal(question, "framework")) {
        const struct framework *framework = NULL;
        for (size_t i = 1; i < arguments.count && !framework; i++)
            framework = implied_by(strings_split(arena, arguments.items[i], ','));
        buf_printf(&answer, "%s\n", framework ? framework->name : "");
    } else {
        return error_usage(err, "this command is for slicerun's own use");
    }
    return print_exactly(&answer, err);
}
