#include "config/keys.h"

#include "base/text.h"
#include "config/node.h"

#include <stddef.h>
#include <strings.h>

static int read_compute_environment(const struct setting *setting, UNUSED struct config *config)
{
    const char *name;
    if (value_to_choice(setting, STRINGS("LOCAL_MACHINE", "AMAZON_SAGEMAKER"), &name) < 0)
        return -1;
    if (text_equal(name, "LOCAL_MACHINE"))
        return 0;
    setting_refuse(setting, "this config is for Amazon SageMaker, where slicerun does not launch");
    return error_hint(setting->err,
                      "run it with `accelerate launch`, or name another file with --config_file");
}

static int read_distributed_type(const struct setting *setting, struct config *config)
{
    struct strings names =
        STRINGS("NO", "XLA", "TPU", "MULTI_CPU", "MULTI_GPU", "FSDP", "DEEPSPEED", "MEGATRON_LM",
                "MULTI_HPU", "MULTI_MLU", "MULTI_MUSA", "MULTI_NEURON", "MULTI_NPU", "MULTI_SDAA",
                "MULTI_XPU", "MPS");
    static const enum distributed_type FIRST_TYPES[] = {DISTRIBUTED_NO, DISTRIBUTED_XLA,
                                                        DISTRIBUTED_XLA, DISTRIBUTED_MULTI_CPU,
                                                        DISTRIBUTED_MULTI_GPU};
    const char *name = "NO";
    if (!value_spells_bool(setting, false) && value_to_choice(setting, names, &name) < 0)
        return -1;
    config->distributed_type = DISTRIBUTED_OTHER;
    for (size_t i = 0; i < COUNT_OF(FIRST_TYPES); i++) {
        if (text_equal(name, names.items[i]))
            config->distributed_type = FIRST_TYPES[i];
    }
    config->distributed_type_name = name;
    config->distributed_type_line = setting->value.line;
    return 0;
}

static int read_num_processes(const struct setting *setting, struct config *config)
{
    /* Accelerate writes -1 for "given at launch". */
    if (text_equal(setting->value.text, "-1"))
        return 0;
    config->num_processes_line = setting->value.line;
    return value_to_int(setting, 1, CONFIG_MAX_COUNT, &config->num_processes);
}

static int read_mixed_precision(const struct setting *setting, struct config *config)
{
    if (value_spells_bool(setting, false)) {
        config->mixed_precision = "no";
        return 0;
    }
    if (value_spells_bool(setting, true)) {
        strings_push(setting->arena, &config->warnings,
                     arena_printf(setting->arena,
                                  "%s:%d: mixed_precision '%s' names no precision, so it is "
                                  "ignored; write bf16 to get it on a TPU",
                                  setting->path, setting->value.line, setting->value.text));
        return 0;
    }
    return value_to_choice(setting, STRINGS("no", "bf16", "fp16", "fp8"), &config->mixed_precision);
}

static int read_fp16(const struct setting *setting, struct config *config)
{
    bool is_on;
    if (value_to_bool(setting, &is_on) < 0)
        return -1;
    config->mixed_precision = is_on ? "fp16" : "no";
    return 0;
}

static int read_gpu_ids(const struct setting *setting, struct config *config)
{
    struct strings ids = {0};
    if (value_to_list(setting, &ids) < 0)
        return -1;
    ids = strings_split(setting->arena, strings_join(setting->arena, ids, ","), ',');
    if (ids.count > 0)
        config->gpu_ids = strings_join(setting->arena, ids, ",");
    /* The second is the default as Accelerate's questionnaire shows it, which people then type. */
    if (ids.count == 1 && (!strcasecmp(ids.items[0], "all") || !strcasecmp(ids.items[0], "[all]")))
        config->gpu_ids = "all";
    return 0;
}

static int read_dynamo_config(const struct setting *setting, struct config *config)
{
    return section_read_dynamo(setting, &config->dynamo_config);
}

static int read_dynamo_backend(const struct setting *setting, struct config *config)
{
    return section_read_old_dynamo(setting, &config->dynamo_config);
}

#define MEMBER(member, key_type)                                                                   \
    .name = #member, .type = (key_type), .offset = offsetof(struct config, member)
#define SPECIAL(key) .name = #key, .type = KEY_SPECIAL, .read = read_##key

const struct key KEYS[] = {
    {SPECIAL(compute_environment)},
    {SPECIAL(distributed_type)},
    {SPECIAL(num_processes)},
    {SPECIAL(mixed_precision)},
    {SPECIAL(fp16), .successor = "mixed_precision"},
    {MEMBER(num_machines, KEY_NUMBER), .min = 1, .max = CONFIG_MAX_COUNT},
    {MEMBER(machine_rank, KEY_NUMBER), .max = CONFIG_MAX_COUNT - 1},
    {MEMBER(main_process_ip, KEY_TEXT)},
    {MEMBER(main_process_port, KEY_NUMBER), .max = CONFIG_MAX_PORT},
    {MEMBER(main_training_function, KEY_TEXT)},
    {MEMBER(downcast_bf16, KEY_FLAG)},
    {MEMBER(use_cpu, KEY_FLAG)},
    {MEMBER(debug, KEY_FLAG)},
    {MEMBER(tpu_name, KEY_TEXT)},
    {MEMBER(tpu_zone, KEY_TEXT)},
    {MEMBER(tpu_use_cluster, KEY_FLAG)},
    {.name = "tpu_cluster",
     .type = KEY_FLAG,
     .offset = offsetof(struct config, tpu_use_cluster),
     .successor = "tpu_use_cluster"},
    {MEMBER(tpu_use_sudo, KEY_FLAG)},
    {MEMBER(tpu_vm, KEY_LIST)},
    {MEMBER(tpu_env, KEY_ASSIGNMENTS)},
    {MEMBER(commands, KEY_LIST)},
    {MEMBER(command_file, KEY_TEXT)},
    {SPECIAL(gpu_ids)},
    {MEMBER(enable_cpu_affinity, KEY_FLAG)},
    {MEMBER(rdzv_backend, KEY_TEXT)},
    {MEMBER(same_network, KEY_FLAG)},
    {SPECIAL(dynamo_config)},
    {SPECIAL(dynamo_backend)},
    {MEMBER(deepspeed_config, KEY_SECTION)},
    {MEMBER(fp8_config, KEY_SECTION)},
    {MEMBER(fsdp_config, KEY_SECTION)},
    {MEMBER(megatron_lm_config, KEY_SECTION)},
    {MEMBER(mpirun_config, KEY_SECTION)},
    {MEMBER(parallelism_config, KEY_SECTION)},
    {.name = "ipex_config"},
    {.name = "xpu_config"},
};

const size_t KEY_COUNT = COUNT_OF(KEYS);

static int read_value(const struct key *key, const struct setting *setting, struct config *config)
{
    void *member = (char *)config + key->offset;
    switch (key->type) {
    case KEY_TEXT:
        return value_to_text(setting, (const char **)member);
    case KEY_FLAG:
        return value_to_bool(setting, member);
    case KEY_NUMBER:
        return value_to_int(setting, key->min, key->max, member);
    case KEY_LIST:
        return value_to_list(setting, member);
    case KEY_ASSIGNMENTS:
        return value_to_assignments(setting, member);
    case KEY_SECTION:
        return section_read(setting, member);
    case KEY_SPECIAL:
        return key->read(setting, config);
    case KEY_DROPPED:
        break;
    }
    return 0;
}

static const struct node *find_value(const struct node *map, const char *name)
{
    const struct node *key = node_find(map, name);
    return key && !value_is_blank(key + 1) ? key + 1 : NULL;
}

/* `at_key` holds the key as its value. A mistyped key must not pass: the job would run with the
 * default in its place. */
static int check_key(const struct setting *at_key, const struct node *map, const struct node *key)
{
    if (key->kind != NODE_SCALAR) {
        setting_refuse(at_key, "a key must be a name");
        return error_hint(at_key->err, "write one `key: value` a line");
    }
    struct suggestion suggestion = {.typed = key->text};
    for (size_t i = 0; i < COUNT_OF(KEYS); i++)
        suggestion_offer(&suggestion, KEYS[i].name);
    if (!suggestion.best || suggestion.distance > 0) {
        setting_refuse(at_key, "unknown key '%.80s'", key->text);
        if (suggestion.best)
            return error_hint(at_key->err, "did you mean %s?", suggestion.best);
        return error_hint(at_key->err, "Accelerate has no such key; remove it, or indent it if it "
                                       "belongs to a section such as fsdp_config");
    }
    const struct node *first = node_find(map, suggestion.best);
    if (first != key) {
        setting_refuse(at_key, "%s is set twice, here and on line %d", suggestion.best,
                       first->line);
        return error_hint(at_key->err, "remove one of them");
    }
    return 0;
}

static int read_key(struct setting *setting, const struct node *map, const struct key *key,
                    struct config *config)
{
    const struct node *value = find_value(map, key->name);
    if (!value || (key->successor && find_value(map, key->successor)))
        return 0;
    setting->key = key->name;
    setting->key_line = value[-1].line;
    setting->value = *value;
    return read_value(key, setting, config);
}

int keys_read(struct arena *arena, const struct node *map, struct config *config, struct error *err)
{
    struct setting setting = {.arena = arena, .path = config->path, .err = err};
    /* The compute environment goes first: SageMaker has keys of its own, which are no typos. */
    if (read_key(&setting, map, &KEYS[0], config) < 0)
        return -1;
    for (size_t i = 0; i < map->count; i += 2) {
        setting.value = map->children[i];
        if (check_key(&setting, map, &map->children[i]) < 0)
            return -1;
    }
    for (size_t i = 1; i < COUNT_OF(KEYS); i++) {
        if (read_key(&setting, map, &KEYS[i], config) < 0)
            return -1;
    }
    return 0;
}
