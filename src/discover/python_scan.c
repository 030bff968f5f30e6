#include "discover/python_scan.h"

#include "base/env.h"
#include "base/text.h"
#include "discover/python_lexer.h"

#include <string.h>

struct scanner {
    struct arena *arena;
    const struct python_source *source;
    struct traits *traits;
    struct lexer lexer;
    struct token token;
    struct env aliases; /* from a local name to what it was imported as */
    struct strings imports;
};

static struct token take(struct scanner *s)
{
    struct token taken = s->token;
    s->token = lexer_next(&s->lexer);
    return taken;
}

static bool take_if(struct scanner *s, const char *text)
{
    if (s->token.kind == TOKEN_STRING || !token_is(s->token, text))
        return false;
    take(s);
    return true;
}

static const char *text_of(const struct scanner *s, struct token token)
{
    return arena_strndup(s->arena, token.text, token.size);
}

static void note_evidence(const struct scanner *s, const char **evidence, struct token token)
{
    if (!*evidence) {
        *evidence =
            arena_printf(s->arena, "%s at %s:%d", text_of(s, token), s->source->path, token.line);
    }
}

static bool is_within(const char *name, const char *module)
{
    const char *rest = text_after(name, module);
    return rest && (*rest == '\0' || *rest == '.');
}

static bool is_torch_tpu_name(const char *name)
{
    return is_within(name, "torch_tpu") || is_within(name, "torch.tpu");
}

static void note_import(struct scanner *s, const char *module, struct token token)
{
    strings_push(s->arena, &s->imports, module);
    const char *package = arena_strndup(s->arena, module, strcspn(module, "."));
    struct traits *traits = s->traits;
    if (strings_contain(STRINGS("torch_xla", "accelerate"), package))
        traits->imports_torch_xla = true;
    if (is_torch_tpu_name(module))
        traits->imports_torch_tpu = true;
    if (strings_contain(STRINGS("torch", "torchvision", "transformers", "diffusers", "timm", "trl"),
                        package))
        traits->imports_torch = true;
    if (strings_contain(STRINGS("jax", "flax", "optax", "equinox", "haiku", "orbax"), package))
        traits->imports_jax = true;
    /* Lightning's XLA strategy calls xmp.spawn. */
    if (strings_contain(STRINGS("lightning", "lightning_fabric", "pytorch_lightning"), package)) {
        traits->imports_torch_xla = true;
        note_evidence(s, &traits->spawns, token);
    }
}

/* The list after "import". `parent` is the module after "from", or NULL. */
static void read_imported_names(struct scanner *s, const char *parent)
{
    take_if(s, "(");
    do {
        if (s->token.kind != TOKEN_NAME)
            return;
        struct token token = take(s);
        const char *name = text_of(s, token);
        const char *dot = parent && text_ends_with(parent, ".") ? "" : ".";
        const char *full = parent ? arena_printf(s->arena, "%s%s%s", parent, dot, name) : name;
        note_import(s, full, token);
        env_set(s->arena, &s->aliases, take_if(s, "as") ? text_of(s, take(s)) : name, full);
    } while (take_if(s, ","));
}

static void read_from(struct scanner *s)
{
    if (s->token.kind != TOKEN_NAME)
        return;
    struct token module = take(s);
    if (take_if(s, "import")) { /* and not "yield from" or "raise from" */
        note_import(s, text_of(s, module), module);
        read_imported_names(s, text_of(s, module));
    }
}

/* Only as a call's first argument: "tpu" is also a word of JAX, Lightning and many flags. */
static bool is_given_tpu_device(const struct scanner *s, struct arena *arena, const char *callee)
{
    if (s->token.kind != TOKEN_STRING)
        return false;
    const char *argument = arena_strndup(arena, s->token.text, s->token.size);
    return (text_equal(argument, "tpu") || text_after(argument, "tpu:")) &&
           (text_ends_with(callee, ".to") ||
            strings_contain(STRINGS("torch.device", "torch.set_default_device"), callee));
}

static void read_call(struct scanner *s, struct token callee)
{
    SCOPED_ARENA arena = {0};
    const char *name = arena_strndup(&arena, callee.text, callee.size);
    size_t head = strcspn(name, ".");
    const char *origin = env_get(s->aliases, arena_strndup(&arena, name, head));
    if (origin)
        name = arena_printf(&arena, "%s%s", origin, name + head);

    if (strings_contain(STRINGS("torch_xla.distributed.xla_multiprocessing.spawn", "xmp.spawn",
                                "torch_xla.launch", "accelerate.notebook_launcher",
                                "accelerate.launchers.notebook_launcher"),
                        name))
        note_evidence(s, &s->traits->spawns, callee);
    if (is_torch_tpu_name(name) || is_given_tpu_device(s, &arena, name))
        s->traits->imports_torch_tpu = true;
    /* It is meant for the parent of the workers. The second is its earlier name. */
    if (is_torch_tpu_name(name) && (text_ends_with(name, ".set_tpu_launch_env") ||
                                    text_ends_with(name, ".prepare_tpu_environment")))
        note_evidence(s, &s->traits->spawns, callee);
    if (text_equal(name, "torch_xla.runtime.use_spmd"))
        note_evidence(s, &s->traits->uses_spmd, callee);
}

/* os.environ["XLA_USE_SPMD"] = "1", or setdefault("XLA_USE_SPMD", "1"). */
static void read_spmd_variable(struct scanner *s, struct token variable)
{
    bool is_on = false;
    if ((take_if(s, "]") ? take_if(s, "=") : take_if(s, ",")) && s->token.kind == TOKEN_STRING &&
        text_to_bool(text_of(s, s->token), &is_on) && is_on)
        note_evidence(s, &s->traits->uses_spmd, variable);
}

/* dist.init_process_group(...), or os.environ["RANK"], which fails where .get would not. */
static bool needs_ranks(const struct scanner *s, struct token token)
{
    if (!token_is(s->token, token.kind == TOKEN_STRING ? "]" : "("))
        return false;
    SCOPED_ARENA arena = {0};
    const char *text = arena_strndup(&arena, token.text, token.size);
    if (token.kind == TOKEN_STRING)
        return strings_contain(STRINGS("RANK", "LOCAL_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE"),
                               text);
    return text_ends_with(text, "init_process_group") || text_ends_with(text, "init_device_mesh") ||
           text_ends_with(text, "init_distributed");
}

static void skip_if_main_block(struct scanner *s)
{
    if (!take_if(s, "__name__") || !take_if(s, "="))
        return;
    while (s->token.kind != TOKEN_END && (!s->token.is_at_margin || s->token.kind == TOKEN_NEWLINE))
        take(s);
}

struct strings python_scan(struct arena *arena, const struct python_source *source,
                           struct traits *traits)
{
    struct scanner s = {.arena = arena,
                        .source = source,
                        .traits = traits,
                        .lexer = lexer_start(source->text, source->size)};
    for (take(&s); s.token.kind != TOKEN_END;) {
        struct token token = take(&s);
        if (token.kind == TOKEN_STRING && token_is(token, "XLA_USE_SPMD"))
            read_spmd_variable(&s, token);
        if (token.kind == TOKEN_STRING && token_is(token, "tpu_dist"))
            traits->imports_torch_tpu = true;
        traits->needs_ranks |= needs_ranks(&s, token);
        if (token.kind != TOKEN_NAME)
            continue;
        if (token_is(token, "import"))
            read_imported_names(&s, NULL);
        else if (token_is(token, "from"))
            read_from(&s);
        else if (token_is(token, "if") && token.is_at_margin && !source->is_main)
            skip_if_main_block(&s);
        else if (take_if(&s, "("))
            read_call(&s, token);
    }
    return s.imports;
}
