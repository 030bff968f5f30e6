#include "cli/describe/describe.h"

#include "base/text.h"

/* The flags with one prefix, and the config section that stands in for them. */
struct group {
    const char *prefix;
    const char *section_name;
    const struct config_section *section;
    const char *variable_prefix;
    const char *switch_name; /* the flag that turns the group on, or NULL if it always is */
    bool is_on;
    struct env *defaults; /* where they go, or NULL */
};

static const char *variable_name(struct arena *arena, const struct group *group, const char *flag)
{
    if (text_equal(flag, "fsdp_transformer_layer_cls_to_wrap"))
        return "FSDP_TRANSFORMER_CLS_TO_WRAP";
    return option_variable(arena, group->variable_prefix, flag);
}

/* As Accelerate's launcher spells it. */
static const char *variable_value(struct arena *arena, const struct option *option,
                                  const char *value)
{
    bool is_true;
    if (text_equal(option->name, "dynamo_backend"))
        return option_variable(arena, "", value);
    if (!option->value_name && text_to_bool(value, &is_true))
        return is_true ? "True" : "False";
    if (text_equal(option->value_name, "BOOL") && text_to_bool(value, &is_true))
        return is_true ? "true" : "false";
    return value;
}

/* A key may leave out its prefix. */
static const char *flag_for_key(struct arena *arena, const struct group *group, const char *key)
{
    return text_after(key, group->prefix) ? key : arena_printf(arena, "%s%s", group->prefix, key);
}

static const struct option *find_setting(const char *name)
{
    for (size_t i = 0; i < FOREIGN_OPTION_COUNT; i++) {
        if (FOREIGN_OPTIONS[i].type == OPTION_SETTING && text_equal(FOREIGN_OPTIONS[i].name, name))
            return &FOREIGN_OPTIONS[i];
    }
    return NULL;
}

/* On a TPU, that of a config's own kind of sharding is read for --shard. */
static void warn_unused(struct description *d, const struct config_section *section,
                        const char *name)
{
    const struct config *config = &d->config;
    if (section->line == 0)
        return;
    const char *warning = arena_printf(d->arena, "%s:%d: %s is not used by this job", config->path,
                                       section->line, name);
    bool is_fsdp = text_equal(config->distributed_type_name, "FSDP");
    strings_push(d->arena, &d->spec->warnings_off_tpu, warning);
    if (!config_is_for_sharding(config) ||
        section != (is_fsdp ? &config->fsdp_config : &config->deepspeed_config))
        strings_push(d->arena, &d->spec->warnings_on_tpu, warning);
}

static struct env read_section(struct description *d, const struct group *group)
{
    struct arena *arena = d->arena;
    struct env values = {0};
    for (size_t i = 0; i < group->section->values.count && group->is_on; i++) {
        struct env_var key = group->section->values.vars[i];
        const char *flag = flag_for_key(arena, group, key.name);
        if (find_setting(flag))
            env_set(arena, &values, flag, key.value);
        else
            warn_unused(d, group->section, key.name);
    }
    if (!group->is_on)
        warn_unused(d, group->section, group->section_name);
    return values;
}

static int add_group(struct description *d, const struct group *group, struct error *err)
{
    struct arena *arena = d->arena;
    struct env values = read_section(d, group);
    env_apply(arena, &values, d->options.foreign);
    if (group->is_on && group->switch_name)
        env_set(arena, &d->spec->settings,
                option_variable(arena, "ACCELERATE_", group->switch_name), "true");
    for (size_t i = 0; i < FOREIGN_OPTION_COUNT; i++) {
        const struct option *option = &FOREIGN_OPTIONS[i];
        if (option->type != OPTION_SETTING || !text_after(option->name, group->prefix))
            continue;
        const char *name = variable_name(arena, group, option->name);
        const char *value = env_get(values, option->name);
        if (value && !group->is_on) {
            error_usage(err, "--%s needs --%s", option->name, group->switch_name);
            return error_hint(err, "that is for GPUs; on a TPU, --shard spreads a model");
        }
        if (value)
            env_set(arena, &d->spec->settings, name, variable_value(arena, option, value));
        else if (option->fallback && group->is_on && group->defaults)
            env_set(arena, group->defaults, name, variable_value(arena, option, option->fallback));
    }
    return 0;
}

static int add_groups(struct description *d, struct error *err)
{
    const struct options *options = &d->options;
    const struct config *config = &d->config;
    bool uses_fsdp = device_uses_fsdp(d);
    if (options->use_parallelism_config && !uses_fsdp)
        return error_usage(err, "--use_parallelism_config needs --use_fsdp");
    bool uses_mesh =
        options->use_parallelism_config || (uses_fsdp && config->parallelism_config.line > 0);
    const struct group groups[] = {
        {"dynamo_", "dynamo_config", &config->dynamo_config, "ACCELERATE_", NULL, true,
         d->spec->is_torchruns ? NULL : &d->spec->defaults_off_tpu},
        {"fsdp_", "fsdp_config", &config->fsdp_config, "", "use_fsdp", uses_fsdp,
         &d->spec->defaults},
        {"parallelism_config_", "parallelism_config", &config->parallelism_config, "",
         "use_parallelism_config", uses_mesh, &d->spec->defaults},
    };
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        if (add_group(d, &groups[i], err) < 0)
            return -1;
    }
    return 0;
}

static int check_other_sections(struct description *d, struct error *err)
{
    const struct config *config = &d->config;
    if (config->fp8_config.line > 0 && text_equal(d->spec->mixed_precision, "fp8")) {
        error_usage(err, "%s:%d: fp8_config is not supported", config->path,
                    config->fp8_config.line);
        return error_hint(err, "give Accelerator the recipe, or set ACCELERATE_FP8_* with --env");
    }
    warn_unused(d, &config->fp8_config, "fp8_config");
    warn_unused(d, &config->deepspeed_config, "deepspeed_config");
    warn_unused(d, &config->megatron_lm_config, "megatron_lm_config");
    warn_unused(d, &config->mpirun_config, "mpirun_config");
    return 0;
}

int describe_settings(struct description *d, struct error *err)
{
    const struct options *options = &d->options;
    struct job_spec *spec = d->spec;
    if (!spec->is_torchruns)
        env_set(d->arena, &spec->defaults_off_tpu, "ACCELERATE_MIXED_PRECISION", "no");
    if (options->threads != UNSET)
        env_set_int(d->arena, &spec->settings, "OMP_NUM_THREADS", options->threads);
    if (options->enable_cpu_affinity || d->config.enable_cpu_affinity)
        env_set(d->arena, &spec->settings, "ACCELERATE_CPU_AFFINITY", "1");
    if (!(d->call->command->bit & FOR_SCRIPTS))
        return 0;
    return check_other_sections(d, err) < 0 ? -1 : add_groups(d, err);
}
