#include "cli/describe/describe.h"

#include "base/file.h"
#include "base/text.h"
#include "weights/document.h"

#include <strings.h>

enum { MAX_FILE_SIZE = 1 << 20 };

static bool is_one_of(const char *value, struct strings words)
{
    for (size_t i = 0; i < words.count && value; i++) {
        if (strcasecmp(value, words.items[i]) == 0)
            return true;
    }
    return false;
}

/* A key may leave out its prefix. */
static const char *fsdp_value(const struct config *config, const char *key)
{
    const char *value = env_get(config->fsdp_config.values, key);
    return value ? value : env_get(config->fsdp_config.values, text_after(key, "fsdp_"));
}

static bool is_on(const char *value)
{
    bool flag = false;
    return value && text_to_bool(value, &flag) && flag;
}

/* FSDP 1 names or numbers its strategy, under either key. FSDP 2 says true or false. */
static const char *fsdp_sharding(const struct config *config)
{
    const char *strategy = fsdp_value(config, "fsdp_sharding_strategy");
    if (!strategy || text_equal(fsdp_value(config, "fsdp_version"), "2"))
        strategy = fsdp_value(config, "fsdp_reshard_after_forward");
    if (is_one_of(strategy, STRINGS("NO_SHARD", "3")))
        return NULL;
    struct strings keep_weights = STRINGS("SHARD_GRAD_OP", "2", "HYBRID_SHARD_ZERO2",
                                          "_HYBRID_SHARD_ZERO2", "5", "false", "no", "off");
    return is_one_of(strategy, keep_weights) ? "optimizer" : "fsdp";
}

static struct config_sharding read_fsdp(struct arena *arena, const struct config *config)
{
    struct config_sharding sharding = {.name = fsdp_sharding(config)};
    sharding.checkpoints = is_on(fsdp_value(config, "fsdp_activation_checkpointing"));
    if (sharding.checkpoints && !sharding.name)
        sharding.name = "replicated";
    if (is_on(fsdp_value(config, "fsdp_offload_params")))
        strings_push(arena, &sharding.lost, "fsdp_offload_params");
    return sharding;
}

/* NULL if the file does not tell. */
static const char *stage_in_file(struct arena *arena, const char *path)
{
    SCOPED_BUF text = {0};
    struct error ignored;
    if (!file_is_regular(path) || file_read(path, MAX_FILE_SIZE, &text, &ignored) < 0)
        return NULL;
    SCOPED_DOCUMENT root = document_from_file(&text, &ignored);
    json_object *zero = document_member(root, "zero_optimization", json_type_object);
    json_object *stage = document_member(zero, "stage", json_type_int);
    if (stage)
        return arena_strdup(arena, json_object_get_string(stage));
    return root && !zero ? "0" : NULL;
}

static struct config_sharding read_zero(struct arena *arena, const struct config *config)
{
    struct env values = config->deepspeed_config.values;
    const char *file = env_get(values, "deepspeed_config_file");
    file = is_one_of(file, STRINGS("none")) ? NULL : file;
    const char *stage = file ? stage_in_file(arena, file) : NULL;
    stage = stage ? stage : env_get(values, "zero_stage");
    stage = stage || file ? stage : "2"; /* Accelerate's default */
    struct config_sharding sharding = {.name = text_equal(stage, "0")                ? NULL
                                               : is_one_of(stage, STRINGS("1", "2")) ? "optimizer"
                                               : text_equal(stage, "3")              ? "fsdp"
                                                                                     : "auto"};
    const struct {
        const char *key;
        const char *idle; /* the value that asks for nothing */
    } others[] = {{"gradient_accumulation_steps", "1"},
                  {"gradient_clipping", "none"},
                  {"offload_optimizer_device", "none"},
                  {"offload_param_device", "none"}};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        const char *value = env_get(values, others[i].key);
        if (value && !is_one_of(value, STRINGS(others[i].idle, "auto")))
            strings_push(arena, &sharding.lost, others[i].key);
    }
    if (file)
        strings_push(arena, &sharding.lost, "the other settings in deepspeed_config_file");
    return sharding;
}

bool config_is_for_sharding(const struct config *config)
{
    return is_one_of(config->distributed_type_name, STRINGS("FSDP", "DEEPSPEED"));
}

struct config_sharding config_sharding(struct arena *arena, const struct config *config)
{
    if (!config_is_for_sharding(config))
        return (struct config_sharding){0};
    return text_equal(config->distributed_type_name, "FSDP") ? read_fsdp(arena, config)
                                                             : read_zero(arena, config);
}
