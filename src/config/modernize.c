/* slicerun reads old and loosely written configs. Accelerate reads only today's. */
#include "config/rewrite.h"

#include "base/text.h"
#include "config/keys.h"
#include "config/node.h"

/* To Python any text is true, even 'no', so a flag has to be a boolean. */
static struct node typed_value(struct arena *arena, const struct key *key,
                               const struct config *config, struct node value)
{
    const void *member = (const char *)config + key->offset;
    switch (key->type) {
    case KEY_TEXT:
        return node_text(*(const char *const *)member);
    case KEY_FLAG:
        /* Accelerate itself writes this one as text. */
        return member == &config->downcast_bf16 ? value : node_bool(*(const bool *)member);
    case KEY_NUMBER:
        return node_int(arena, *(const int *)member);
    case KEY_LIST:
    case KEY_ASSIGNMENTS:
        return value.kind == NODE_LIST ? value : node_list(arena, *(const struct strings *)member);
    case KEY_SECTION:
        return value.kind == NODE_MAP ? value : EMPTY_MAP;
    case KEY_SPECIAL:
    case KEY_DROPPED:
        break;
    }
    return value;
}

static void modernize_key(struct arena *arena, const struct key *key, const struct config *config,
                          struct node *map)
{
    const struct node *found = node_find(map, key->name);
    if (!found)
        return;
    struct node value = found[1];
    if (key->successor || key->type == KEY_DROPPED)
        node_remove(arena, map, key->name);
    if (key->type == KEY_DROPPED || (key->successor && value_is_blank(&value)))
        return;
    node_set(arena, map, key->successor ? key->successor : key->name,
             value_is_blank(&value) ? value : typed_value(arena, key, config, value));
}

static struct node dynamo_section(struct arena *arena, struct env values)
{
    struct node section = EMPTY_MAP;
    for (size_t i = 0; i < values.count; i++) {
        struct env_var var = values.vars[i];
        bool is_flag = text_after(var.name, "dynamo_use_");
        node_set(arena, &section, var.name,
                 is_flag ? node_bool(text_equal(var.value, "True")) : node_text(var.value));
    }
    return section;
}

/* Accelerate finds Apple's GPUs by itself now, so MPS is no longer a type. */
static const char *distributed_type(const struct config *config)
{
    if (config->distributed_type == DISTRIBUTED_XLA)
        return "XLA";
    return text_equal(config->distributed_type_name, "MPS") ? "NO" : config->distributed_type_name;
}

static void modernize_special_keys(struct arena *arena, const struct config *config,
                                   struct node *map)
{
    node_set(arena, map, "compute_environment", node_text("LOCAL_MACHINE"));
    node_set(arena, map, "distributed_type", node_text(distributed_type(config)));
    /* Null is not 'no': with DeepSpeed it leaves the choice to DeepSpeed's own file. */
    const struct node *precision = node_find(map, "mixed_precision");
    if (precision && precision[1].kind != NODE_NULL)
        node_set(arena, map, "mixed_precision",
                 node_text(config->mixed_precision ? config->mixed_precision : "no"));
    if (config->num_processes != CONFIG_UNSET)
        node_set(arena, map, "num_processes", node_int(arena, config->num_processes));
    if (config->gpu_ids)
        node_set(arena, map, "gpu_ids", node_text(config->gpu_ids));
    node_remove(arena, map, "dynamo_backend");
    if (config->dynamo_config.values.count > 0)
        node_set(arena, map, "dynamo_config", dynamo_section(arena, config->dynamo_config.values));
}

struct node config_modernize(struct arena *arena, const struct config *config)
{
    struct node map = config->root.kind == NODE_MAP ? config->root : EMPTY_MAP;
    for (size_t i = 0; i < KEY_COUNT; i++)
        modernize_key(arena, &KEYS[i], config, &map);
    modernize_special_keys(arena, config, &map);
    return map;
}
