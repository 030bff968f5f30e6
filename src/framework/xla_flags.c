#include "framework/xla_flags.h"

#include "base/text.h"

#include <string.h>

#define BLANKS " \t\r\n"

static bool is_libtpus(const char *name)
{
    struct strings prefixes =
        STRINGS("--xla_tpu_", "--xla_jf_", "--xla_sc_", "--xla_mosaic_", "--xla_msa_", "--xla_lhs_",
                "--megascale_", "--deepsea_", "--tpu_", "--xla_enable_async_all_",
                "--xla_enable_async_collective_permute", "--xla_latency_hiding_scheduler_rerun",
                "--xla_max_concurrent_", "--xla_should_a");
    if (strings_contain(STRINGS("--xla_tpu_detect_nan", "--xla_tpu_detect_inf"), name))
        return false; /* every XLA has these two */
    for (size_t i = 0; i < prefixes.count; i++) {
        if (text_after(name, prefixes.items[i]))
            return true;
    }
    return false;
}

/* As XLA reads it: only a value may be in quotes. */
static const char *skip_value(const char *text)
{
    bool is_quoted = text[0] == '=' && (text[1] == '\'' || text[1] == '"');
    const char *closing = is_quoted ? strchr(text + 2, text[1]) : NULL;
    return closing ? closing + 1 : text + strcspn(text, BLANKS);
}

const char *xla_flags_of_libtpu(struct arena *arena, const char *value)
{
    struct strings names = {0};
    for (const char *at = value ? value : ""; *(at += strspn(at, BLANKS));) {
        size_t size = strcspn(at, BLANKS "=");
        const char *name = arena_strndup(arena, at, size);
        if (is_libtpus(name) && !strings_contain(names, name))
            strings_push(arena, &names, name);
        at = skip_value(at + size);
    }
    return names.count ? strings_join(arena, names, ", ") : NULL;
}
