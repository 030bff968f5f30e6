#include "machine/facts.h"

#include "base/text.h"
#include "topology/bounds.h"

#include <string.h>

static const struct {
    const char *variable;  /* tpu-env spells it with and without the TPU_ */
    const char *other_key; /* of tpu-env, where a process is a host */
    const char *attribute; /* asked for where tpu-env does not have the fact */
} NAMES[FACT_COUNT] = {
    [FACT_TYPE] = {"TPU_ACCELERATOR_TYPE", NULL, "accelerator-type"},
    [FACT_TOPOLOGY] = {"TPU_TOPOLOGY", NULL, NULL},
    [FACT_HOST_BOUNDS] = {"TPU_HOST_BOUNDS", "TPU_PROCESS_BOUNDS", NULL},
    [FACT_CHIP_BOUNDS] = {"TPU_CHIPS_PER_HOST_BOUNDS", "TPU_CHIPS_PER_PROCESS_BOUNDS", NULL},
    [FACT_HOSTS] = {"TPU_WORKER_HOSTNAMES", NULL, "worker-network-endpoints"},
    [FACT_WORKER_ID] = {"TPU_WORKER_ID", NULL, "agent-worker-number"},
    [FACT_WRAP] = {"TPU_TOPOLOGY_WRAP", "WRAP", NULL},
    [FACT_TWIST] = {"TPU_TOPOLOGY_ALT", "ALT", NULL},
};

const char *fact_variable(enum fact_kind kind)
{
    return NAMES[kind].variable;
}

bool fact_has_volume(struct fact fact, int volume)
{
    struct bounds bounds;
    return fact.value && bounds_parse(fact.value, &bounds) && bounds_volume(bounds) == volume;
}

/* When libtpu cannot find a value, it hands on its complaint in the value's place. */
static struct fact screen(struct arena *arena, struct fact fact, struct strings *warnings)
{
    if (!fact.value || !text_after(fact.value, "WARNING:"))
        return fact;
    strings_push(arena, warnings,
                 arena_printf(arena, "ignoring %s, which holds a warning of libtpu's, not a value",
                              fact.source));
    return (struct fact){0};
}

/* "4x4x8_twisted" is two facts. */
static void separate_twist(struct arena *arena, struct facts *facts)
{
    struct fact *topology = &facts->of[FACT_TOPOLOGY];
    if (!topology->value || !text_ends_with(topology->value, "_twisted"))
        return;
    topology->value =
        arena_strndup(arena, topology->value, strlen(topology->value) - strlen("_twisted"));
    if (!facts->of[FACT_TWIST].value)
        facts->of[FACT_TWIST] = (struct fact){"true", topology->source, topology->is_from_metadata};
}

struct env facts_cabling(struct arena *arena, const struct facts *facts)
{
    struct env cabling = {0};
    for (enum fact_kind kind = FACT_WRAP; kind <= FACT_TWIST; kind++) {
        if (facts->of[kind].value)
            env_set(arena, &cabling, fact_variable(kind), facts->of[kind].value);
    }
    return cabling;
}

static struct env multislice_variables(struct arena *arena, struct env all)
{
    struct env found = {0};
    for (size_t i = 0; i < all.count; i++) {
        if (text_after(all.vars[i].name, "MEGASCALE_") && !text_is_empty(all.vars[i].value))
            env_set(arena, &found, all.vars[i].name, all.vars[i].value);
    }
    return found;
}

/* An env file with CRLF endings leaves a carriage return on each value, and Docker keeps quotes. */
static struct fact from_variable(struct arena *arena, struct env env, const char *name)
{
    const char *raw = env_get(env, name);
    const char *value = raw ? metadata_unquote(arena_strdup(arena, raw)) : NULL;
    return (struct fact){.value = text_is_empty(value) ? NULL : value, .source = name};
}

struct facts facts_from_env(struct arena *arena, struct env env, struct strings *warnings)
{
    struct facts facts = {.process_addresses = from_variable(arena, env, "TPU_PROCESS_ADDRESSES"),
                          .multislice = multislice_variables(arena, env)};
    for (int kind = 0; kind < FACT_COUNT; kind++)
        facts.of[kind] = screen(arena, from_variable(arena, env, NAMES[kind].variable), warnings);
    separate_twist(arena, &facts);
    return facts;
}

static struct fact from_tpu_env(struct arena *arena, struct env tpu_env, int kind)
{
    const char *variable = NAMES[kind].variable;
    const char *keys[] = {variable + strlen("TPU_"), variable, NAMES[kind].other_key};
    for (size_t i = 0; i < COUNT_OF(keys) && keys[i]; i++) {
        const char *value = env_get(tpu_env, keys[i]);
        if (value)
            return (struct fact){value, arena_printf(arena, "metadata tpu-env %s", keys[i]), true};
    }
    return (struct fact){0};
}

static struct fact from_attribute(struct arena *arena, struct metadata *metadata, const char *name)
{
    return (struct fact){metadata_attribute(arena, metadata, name),
                         arena_printf(arena, "metadata %s", name), true};
}

struct facts facts_from_tpu_env(struct arena *arena, struct env tpu_env, struct strings *warnings)
{
    struct facts facts = {.multislice = multislice_variables(arena, tpu_env)};
    for (int kind = 0; kind < FACT_COUNT; kind++)
        facts.of[kind] = screen(arena, from_tpu_env(arena, tpu_env, kind), warnings);
    separate_twist(arena, &facts);
    return facts;
}

struct facts facts_from_metadata(struct arena *arena, struct metadata *metadata,
                                 struct strings *warnings)
{
    const char *text = metadata_attribute(arena, metadata, "tpu-env");
    struct facts facts =
        facts_from_tpu_env(arena, metadata_parse_tpu_env(arena, text ? text : ""), warnings);
    for (int kind = 0; kind < FACT_COUNT; kind++) {
        const char *attribute = NAMES[kind].attribute;
        if (!facts.of[kind].value && attribute)
            facts.of[kind] = screen(arena, from_attribute(arena, metadata, attribute), warnings);
    }
    return facts;
}

struct facts facts_merge(struct arena *arena, struct facts first, const struct facts *second)
{
    for (int kind = 0; kind < FACT_COUNT; kind++) {
        if (!first.of[kind].value)
            first.of[kind] = second->of[kind];
    }
    struct env multislice = {0};
    env_apply(arena, &multislice, second->multislice);
    env_apply(arena, &multislice, first.multislice);
    first.multislice = multislice;
    return first;
}
