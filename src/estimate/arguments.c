#include "estimate/arguments.h"

#include "base/env.h"
#include "base/text.h"

#include <string.h>

/* By name, with "_" for "-". As in argparse the last one wins. One with no value is "true". */
static struct env read_flags(struct arena *arena, struct strings words)
{
    struct env flags = {0};
    for (size_t i = 0; i < words.count; i++) {
        const char *flag = text_after(words.items[i], "--");
        if (!flag)
            continue;
        size_t size = strcspn(flag, "=");
        char *name = arena_strndup(arena, flag, size);
        for (char *dash = name; (dash = strchr(dash, '-'));)
            *dash = '_';
        bool is_followed = i + 1 < words.count && !text_after(words.items[i + 1], "--");
        env_set(arena, &flags, name,
                flag[size]    ? flag + size + 1
                : is_followed ? words.items[i + 1]
                              : "true");
    }
    return flags;
}

static bool means_on(const char *value)
{
    bool is_on = true;
    if (text_is_empty(value) || strings_contain(STRINGS("none", "None", "f", "F"), value))
        return false;
    text_to_bool(value, &is_on);
    return is_on;
}

static bool is_any_on(struct env flags, struct strings names)
{
    for (size_t i = 0; i < names.count; i++) {
        if (means_on(env_get(flags, names.items[i])))
            return true;
    }
    return false;
}

static int first_number(struct env flags, struct strings names, int max)
{
    int number = 0;
    for (size_t i = 0; i < names.count && number == 0; i++) {
        const char *value = env_get(flags, names.items[i]);
        if (value)
            text_to_int(value, 1, max, &number);
    }
    return number;
}

/* A switch outweighs the settings beside it, as in --use_lora False --lora_r 8. */
static bool uses_adapters(struct env flags)
{
    struct strings switches = STRINGS("use_peft", "use_lora", "lora", "lora_enable", "peft");
    for (size_t i = 0; i < switches.count; i++) {
        if (env_get(flags, switches.items[i]))
            return is_any_on(flags, switches);
    }
    for (size_t i = 0; i < flags.count; i++) {
        const char *name = flags.vars[i].name;
        const char *lora = strstr(name, "lora");
        bool is_lora = lora && (!lora[4] || lora[4] == '_'); /* and not "exploration" */
        if ((is_lora || strstr(name, "peft")) && means_on(flags.vars[i].value))
            return true;
    }
    return text_equal(env_get(flags, "finetuning_type"), "lora");
}

static bool only_evaluates(struct env flags)
{
    const char *trains = env_get(flags, "do_train");
    return trains ? !means_on(trains) : is_any_on(flags, STRINGS("do_eval", "do_predict"));
}

static void read_precision(struct env flags, struct script_arguments *read)
{
    const char *dtype = env_get(flags, "dtype");
    dtype = dtype ? dtype : env_get(flags, "torch_dtype");
    read->names_precision = dtype && !text_equal(dtype, "auto");
    if (dtype && text_ends_with(dtype, "16"))
        read->work.precision = PRECISION_BF16_WEIGHTS;
    read->mixes_precision = is_any_on(flags, STRINGS("bf16", "fp16")) ||
                            precision_is_mixed(env_get(flags, "mixed_precision"));
}

static void read_optimizer(struct env flags, struct script_arguments *read)
{
    const char *name =
        means_on(env_get(flags, "adafactor")) ? "adafactor" : env_get(flags, "optim");
    read->work.optimizer = name ? optimizer_by_name(name) : optimizer_default();
    if (!read->work.optimizer) {
        read->unknown_optimizer = name;
        read->work.optimizer = optimizer_default();
    }
}

struct script_arguments script_arguments_read(struct arena *arena, struct strings words)
{
    struct env flags = read_flags(arena, words);
    struct strings lengths = STRINGS("block_size", "max_seq_length", "max_length",
                                     "max_source_length", "model_max_length");
    struct strings batches = STRINGS("per_device_train_batch_size", "per_gpu_train_batch_size");
    struct script_arguments read = {
        .model = env_get(flags, "model_name_or_path"),
        .work = {.batch = first_number(flags, batches, MAX_BATCH),
                 .length = first_number(flags, lengths, MAX_SEQUENCE_LENGTH),
                 .accumulates =
                     first_number(flags, STRINGS("gradient_accumulation_steps"), MAX_BATCH) > 1},
        .checkpoints = means_on(env_get(flags, "gradient_checkpointing")),
        .manages_memory =
            is_any_on(flags, STRINGS("fsdp", "deepspeed", "load_in_4bit", "load_in_8bit"))};
    read.shows_training =
        read.work.batch > 0 || is_any_on(flags, STRINGS("do_train", "learning_rate",
                                                        "num_train_epochs", "max_steps", "optim"));
    /* Many scripts train whatever --do_train says, and their other flags give that away. */
    read.work.has_no_backward =
        only_evaluates(flags) && (env_get(flags, "do_train") || !read.shows_training);
    read.work.is_frozen = read.work.has_no_backward || uses_adapters(flags);
    const char *attention = env_get(flags, "attn_implementation");
    read.work.has_attention_kernel =
        attention && (strstr(attention, "flash") || strstr(attention, "splash"));
    /* With an --fsdp_config, it may be Trainer's FSDP for XLA. */
    if (means_on(env_get(flags, "fsdp")) && !env_get(flags, "fsdp_config"))
        read.gpu_sharding = "--fsdp";
    if (means_on(env_get(flags, "deepspeed")))
        read.gpu_sharding = "--deepspeed";
    read_precision(flags, &read);
    read_optimizer(flags, &read);
    return read;
}
