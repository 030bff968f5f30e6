/* The `*_config` keys, which hold keys of their own. */
#include "config/keys.h"

#include "base/text.h"

#include <string.h>

#define DYNAMO_PREFIX "dynamo_"

typedef int entry_reader(const struct setting *entry, struct config_section *section);

static int read_entries(const struct setting *setting, entry_reader *read,
                        struct config_section *section)
{
    const struct node *map = &setting->value;
    if (map->kind == NODE_SCALAR || (map->kind == NODE_LIST && map->count > 0)) {
        setting_refuse(setting, "%s must hold `key: value` lines", setting->key);
        return error_hint(setting->err, "indent them below it, or remove it");
    }
    for (size_t i = 0; i < map->count; i += 2) {
        const struct node *key = &map->children[i];
        struct setting entry = *setting;
        entry.key = key->text ? key->text : "";
        entry.key_line = key->line;
        entry.value = key[1];
        if (!value_is_blank(&entry.value) && read(&entry, section) < 0)
            return -1;
    }
    if (map->count > 0)
        section->line = setting->key_line;
    return 0;
}

static int read_any_entry(const struct setting *entry, struct config_section *section)
{
    const struct node *value = &entry->value;
    struct strings items = {0};
    for (size_t i = 0; value->kind == NODE_LIST && i < value->count; i++) {
        if (value->children[i].text)
            strings_push(entry->arena, &items, value->children[i].text);
    }
    if (value->kind != NODE_MAP)
        env_set(entry->arena, &section->values, entry->key,
                value->text ? value->text : strings_join(entry->arena, items, ","));
    return 0;
}

int section_read(const struct setting *setting, struct config_section *section)
{
    return read_entries(setting, read_any_entry, section);
}

static int read_backend(const struct setting *entry, const char **backend)
{
    *backend = "NO";
    if (value_spells_bool(entry, false))
        return 0;
    /* NVFUSER and AOT_NVFUSER are gone from Accelerate, but old files have them. */
    return value_to_choice(entry,
                           STRINGS("NO", "EAGER", "AOT_EAGER", "INDUCTOR", "AOT_TS_NVFUSER",
                                   "NVPRIMS_NVFUSER", "CUDAGRAPHS", "OFI", "FX2TRT", "ONNXRT",
                                   "TENSORRT", "AOT_TORCHXLA_TRACE_ONCE", "TORCHXLA_TRACE_ONCE",
                                   "TVM", "HPU_BACKEND", "NEURON", "NVFUSER", "AOT_NVFUSER"),
                           backend);
}

static int read_mode(const struct setting *entry, const char **mode)
{
    return value_to_choice(
        entry, STRINGS("default", "reduce-overhead", "max-autotune", "max-autotune-no-cudagraphs"),
        mode);
}

static int read_switch(const struct setting *entry, const char **text)
{
    bool is_on = false;
    int result = value_to_bool(entry, &is_on);
    *text = is_on ? "True" : "False";
    return result;
}

static const struct {
    const char *name;
    int (*read)(const struct setting *entry, const char **text);
} DYNAMO_KEYS[] = {
    {DYNAMO_PREFIX "backend", read_backend},
    {DYNAMO_PREFIX "mode", read_mode},
    {DYNAMO_PREFIX "use_fullgraph", read_switch},
    {DYNAMO_PREFIX "use_dynamic", read_switch},
    {DYNAMO_PREFIX "use_regional_compilation", read_switch},
};

static int read_dynamo_entry(const struct setting *entry, struct config_section *section)
{
    /* Accelerate takes each key with or without the prefix. */
    struct suggestion whole = {.typed = entry->key};
    struct suggestion bare = {.typed = entry->key};
    for (size_t i = 0; i < COUNT_OF(DYNAMO_KEYS); i++) {
        const char *name = DYNAMO_KEYS[i].name;
        suggestion_offer(&whole, name);
        suggestion_offer(&bare, name + strlen(DYNAMO_PREFIX));
        if ((whole.best && whole.distance == 0) || (bare.best && bare.distance == 0)) {
            const char *text;
            if (DYNAMO_KEYS[i].read(entry, &text) < 0)
                return -1;
            env_set(entry->arena, &section->values, name, text);
            return 0;
        }
    }
    error_usage(entry->err, "%s:%d: unknown key '%.80s' in dynamo_config", entry->path,
                entry->key_line, entry->key);
    if (bare.best && (!whole.best || bare.distance < whole.distance))
        return error_hint(entry->err, "did you mean " DYNAMO_PREFIX "%s?", bare.best);
    if (whole.best)
        return error_hint(entry->err, "did you mean %s?", whole.best);
    return error_hint(entry->err, "remove it, or its indent if it is not one of dynamo's keys");
}

int section_read_dynamo(const struct setting *setting, struct config_section *section)
{
    return read_entries(setting, read_dynamo_entry, section);
}

int section_read_old_dynamo(const struct setting *setting, struct config_section *section)
{
    const char *backend;
    if (read_backend(setting, &backend) < 0)
        return -1;
    if (text_equal(backend, "NO") || env_get(section->values, setting->key))
        return 0;
    env_set(setting->arena, &section->values, setting->key, backend);
    if (!section->line)
        section->line = setting->key_line;
    return 0;
}
