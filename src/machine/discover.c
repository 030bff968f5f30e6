#include "machine/discover.h"

#include "base/text.h"
#include "base/timeouts.h"
#include "machine/describe.h"
#include "wire/tpu_protocol.h"

#include <string.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789"

struct sources {
    struct arena *arena;
    struct env env;
    struct pci_chips chips;
    struct facts variables;
    struct facts platform;
    struct metadata metadata; /* its server is NULL if none was asked */
    struct strings warnings;
    enum discover_need need;
};

const char *discover_metadata_server(const char *root, struct env env)
{
    const char *named = env_get(env, "GCE_METADATA_HOST");
    if (named)
        return named;
    if (!pci_is_compute_engine(root) || pci_find_chips(root).count == 0)
        return NULL;
    if (!*root)
        return METADATA_DEFAULT_ADDRESS;
    /* A virtual host must never use the address. */
    const char *own = env_get(env, VIRTUAL_METADATA_VARIABLE);
    return own ? own : METADATA_DEFAULT_SERVER;
}

static bool may_be_in_pod(struct pci_chips chips)
{
    return chips.count == POD_CHIPS_PER_HOST;
}

/* What this machine is part of, whatever its variables say. False if nothing else can tell. */
static bool find_real_slice(const struct sources *s, struct slice *real)
{
    struct error ignored;
    bool is_known = s->platform.of[FACT_TYPE].value || (s->chips.count && !may_be_in_pod(s->chips));
    return is_known && !env_get(s->env, "TPU_SKIP_MDS_QUERY") &&
           describe_slice(s->arena, &s->platform, s->chips, real, &ignored) == 0;
}

/* True if the variables need no other source and agree with each other. */
static bool variables_stand_alone(const struct sources *s, struct slice *slice)
{
    struct error ignored;
    return s->variables.of[FACT_TYPE].value && s->variables.of[FACT_HOSTS].value &&
           describe_slice(s->arena, &s->variables, s->chips, slice, &ignored) == 0 &&
           slice->warnings.count == 0 && slice->worker_id != NO_WORKER;
}

static int reconcile(const struct sources *s, struct slice *slice, struct error *err)
{
    struct arena *arena = s->arena;
    struct facts kept = s->variables;
    struct strings dropped = {0};
    struct slice real = {0};
    if (find_real_slice(s, &real))
        dropped = inherited_drop_contradictions(arena, &kept, &real);
    if (dropped.count > 0 && s->need != NEED_WORKER_NUMBERS && variables_stand_alone(s, slice)) {
        describe_warn(
            arena, slice, "using the %s that the TPU_* variables describe, although %s says %s",
            shape_type(&slice->shape).text, real.source.type, shape_type(&real.shape).text);
        return 0;
    }
    struct facts merged = facts_merge(arena, kept, &s->platform);
    if (describe_slice(arena, &merged, s->chips, slice, err) < 0)
        return -1;
    if (dropped.count > 0) {
        describe_warn(arena, slice,
                      "ignoring %s, since this is a %s (from %s); to use part of it, add "
                      "--workers or --chips",
                      strings_join(arena, dropped, " and "), shape_type(&real.shape).text,
                      real.source.type);
    }
    return 0;
}

static bool anything_gives_size(const struct sources *s)
{
    static const enum fact_kind KINDS[] = {FACT_TYPE, FACT_TOPOLOGY, FACT_HOST_BOUNDS, FACT_HOSTS};
    for (size_t i = 0; i < COUNT_OF(KINDS); i++) {
        if (s->variables.of[KINDS[i]].value || s->platform.of[KINDS[i]].value)
            return true;
    }
    return false;
}

static bool expects_description(const struct sources *s)
{
    return s->metadata.server || env_get(s->env, "TPU_SKIP_MDS_QUERY");
}

/* A pod's host that took itself for the whole slice would wait for ever for the others. */
static int check_metadata(const struct sources *s, struct slice *slice, struct error *err)
{
    bool is_guess = s->need != NEED_OWN_CHIPS && may_be_in_pod(s->chips) && !anything_gives_size(s);
    if (s->metadata.has_failed && (is_guess || !slice->shape.generation)) {
        *err = s->metadata.failure;
        return error_hint(err, "%s%s" DESCRIBE_BY_HAND, s->metadata.failure.hint,
                          *err->hint ? "; " : "");
    }
    if (s->metadata.has_failed) {
        describe_warn(s->arena, slice, "%s; going by %s", s->metadata.failure.message,
                      slice->source.type);
    } else if (is_guess && expects_description(s)) {
        describe_warn(s->arena, slice,
                      "nothing describes the TPU, so this host's %d chips are taken for the "
                      "whole slice; on a pod, set TPU_ACCELERATOR_TYPE",
                      s->chips.count);
    }
    return 0;
}

static void warn_of_gaps(const struct sources *s, struct slice *slice)
{
    if (!slice->shape.generation) {
        if (anything_gives_size(s) || s->variables.of[FACT_CHIP_BOUNDS].value)
            describe_warn(s->arena, slice,
                          "a slice is described, but not its type, and this "
                          "machine has no chips; set TPU_ACCELERATOR_TYPE");
        return;
    }
    if (slice->hosts.count == 0 && expects_description(s))
        describe_warn(s->arena, slice, "nothing lists the hosts; set TPU_WORKER_HOSTNAMES");
    if (slice->worker_id == NO_WORKER && s->metadata.server)
        describe_warn(s->arena, slice, "nothing says which worker this is; set TPU_WORKER_ID");
}

/* A name from the platform, or one that Google has announced, is no slip of the user's. */
static bool names_unknown_generation(const struct sources *s, struct fact type)
{
    if (!type.value || !strchr(type.value, '-'))
        return false;
    const char *name = arena_strndup(s->arena, type.value, strcspn(type.value, "-"));
    bool is_word = *name && !name[strspn(name, NAME_CHARACTERS)];
    return is_word && !generation_by_name(name) &&
           (type.is_from_metadata || strings_contain(STRINGS("tpu8i", "tpu8t", "v6ea"), name));
}

static const char *find_unknown_tpu(const struct sources *s)
{
    struct fact type = s->variables.of[FACT_TYPE];
    if (!type.value)
        type = s->platform.of[FACT_TYPE];
    if (names_unknown_generation(s, type))
        return arena_printf(s->arena, "%s is %.*s", type.source,
                            (int)strspn(type.value, NAME_CHARACTERS "-"), type.value);
    if (s->chips.generation || s->chips.count == 0)
        return NULL;
    /* A type that we know says what the chips are. */
    struct shape shape;
    struct error ignored;
    if (type.value && shape_parse(type.value, &shape, &ignored) == 0)
        return NULL;
    return arena_printf(s->arena, "%d chip%s with the PCI id 0x%04x", s->chips.count,
                        text_plural(s->chips.count), s->chips.device);
}

int discover_for(struct arena *arena, const char *root, struct env env, enum discover_need need,
                 struct slice *slice, struct error *err)
{
    struct sources s = {.arena = arena, .env = env, .chips = pci_find_chips(root), .need = need};
    s.variables = facts_from_env(arena, env, &s.warnings);
    const char *server = discover_metadata_server(root, env);
    if (server && !env_get(env, "TPU_SKIP_MDS_QUERY")) {
        s.metadata = metadata_open(server, METADATA_PATIENCE_MS);
        s.platform = facts_from_metadata(arena, &s.metadata, &s.warnings);
    }
    *slice = (struct slice){.worker_id = NO_WORKER, .unknown_tpu = find_unknown_tpu(&s)};
    if (slice->unknown_tpu)
        return slice_refuse_unknown(slice, err);
    if (reconcile(&s, slice, err) < 0 || check_metadata(&s, slice, err) < 0)
        return -1;
    strings_extend(arena, &slice->warnings, s.warnings);
    warn_of_gaps(&s, slice);
    if (slice->shape.generation) {
        inherited_find_chips(arena, env, slice);
        inherited_check_process_bounds(arena, env, slice);
    }
    return 0;
}

int discover_slice(struct arena *arena, const char *root, struct env env, struct slice *slice,
                   struct error *err)
{
    return discover_for(arena, root, env, NEED_SLICE, slice, err);
}
