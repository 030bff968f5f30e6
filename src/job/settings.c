#include "job/settings.h"

#include "base/text.h"
#include "cli/options/config_sharding.h"
#include "job/device.h"

/* The flags with one prefix, and the config section that stands in for them. */
struct group {
    const char *prefix;
    const char *section_name;
    const struct config_section *section;
    const char *variable_prefix;
    const char *switch_name; /* the flag that turns the group on, or NULL if it always is */
    bool is_on;
    bool has_defaults;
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

static void warn_unused(const struct config *config, const struct config_section *section,
                        const char *name)
{
    if (section->line > 0)
        say("warning: %s:%d: %s is not used by this job", config->path, section->line, name);
}

/* job/shard.c says what becomes of such a section. */
static bool is_read_for_sharding(const struct run *run, const struct config_section *section)
{
    const struct config *config = &run->config;
    bool is_fsdp = text_equal(config->distributed_type_name, "FSDP");
    return run->target.device == DEVICE_TPU && config_is_for_sharding(config) &&
           section == (is_fsdp ? &config->fsdp_config : &config->deepspeed_config);
}

static struct env read_section(const struct run *run, const struct group *group)
{
    struct arena *arena = run->call->arena;
    struct env values = {0};
    for (size_t i = 0; i < group->section->values.count && group->is_on; i++) {
        struct env_var key = group->section->values.vars[i];
        const char *flag = flag_for_key(arena, group, key.name);
        if (find_setting(flag))
            env_set(arena, &values, flag, key.value);
        else
            warn_unused(&run->config, group->section, key.name);
    }
    if (!group->is_on && !is_read_for_sharding(run, group->section))
        warn_unused(&run->config, group->section, group->section_name);
    return values;
}

static int add_group(const struct run *run, const struct group *group, struct request *request,
                     struct error *err)
{
    struct arena *arena = run->call->arena;
    struct env values = read_section(run, group);
    env_apply(arena, &values, run->call->options.foreign);
    if (group->is_on && group->switch_name)
        env_set(arena, &request->settings,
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
            env_set(arena, &request->settings, name, variable_value(arena, option, value));
        else if (option->fallback && group->is_on && group->has_defaults)
            env_set(arena, &request->defaults, name,
                    variable_value(arena, option, option->fallback));
    }
    return 0;
}

static int add_groups(const struct run *run, bool is_accelerates, struct request *request,
                      struct error *err)
{
    const struct options *options = &run->call->options;
    const struct config *config = &run->config;
    bool uses_fsdp = device_uses_fsdp(run->call, config);
    if (options->use_parallelism_config && !uses_fsdp)
        return error_usage(err, "--use_parallelism_config needs --use_fsdp");
    bool uses_mesh =
        options->use_parallelism_config || (uses_fsdp && config->parallelism_config.line > 0);
    const struct group groups[] = {
        {"dynamo_", "dynamo_config", &config->dynamo_config, "ACCELERATE_", NULL, true,
         is_accelerates},
        {"fsdp_", "fsdp_config", &config->fsdp_config, "", "use_fsdp", uses_fsdp, true},
        {"parallelism_config_", "parallelism_config", &config->parallelism_config, "",
         "use_parallelism_config", uses_mesh, true},
    };
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        if (add_group(run, &groups[i], request, err) < 0)
            return -1;
    }
    return 0;
}

static int check_other_sections(const struct run *run, const struct request *request,
                                struct error *err)
{
    const struct config *config = &run->config;
    if (config->fp8_config.line > 0 && text_equal(request->mixed_precision, "fp8")) {
        error_usage(err, "%s:%d: fp8_config is not supported", config->path,
                    config->fp8_config.line);
        return error_hint(err, "give Accelerator the recipe, or set ACCELERATE_FP8_* with --env");
    }
    warn_unused(config, &config->fp8_config, "fp8_config");
    if (!is_read_for_sharding(run, &config->deepspeed_config))
        warn_unused(config, &config->deepspeed_config, "deepspeed_config");
    warn_unused(config, &config->megatron_lm_config, "megatron_lm_config");
    warn_unused(config, &config->mpirun_config, "mpirun_config");
    return 0;
}

static void add_threads(const struct run *run, const struct survey *survey, bool is_accelerates,
                        struct request *request)
{
    struct arena *arena = run->call->arena;
    const struct options *options = &run->call->options;
    if (options->threads != OPTION_UNSET)
        env_set_int(arena, &request->settings, "OMP_NUM_THREADS", options->threads);
    if (options->enable_cpu_affinity || run->config.enable_cpu_affinity)
        env_set(arena, &request->settings, "ACCELERATE_CPU_AFFINITY", "1");
    if (!is_accelerates || request->device != DEVICE_CPU)
        return;
    int each = request->num_processes / (int)run->target.hosts.count;
    if (each > 0 && survey->processors.cores / each > 1)
        env_set_int(arena, &request->defaults, "OMP_NUM_THREADS", survey->processors.cores / each);
    env_set(arena, &request->defaults, "KMP_BLOCKTIME", "1");
    if (each == 1) /* several processes would all be bound to the same cores */
        env_set(arena, &request->defaults, "KMP_AFFINITY", "granularity=fine,compact,1,0");
}

int settings_add(const struct run *run, const struct survey *survey, struct request *request,
                 struct error *err)
{
    struct arena *arena = run->call->arena;
    const struct options *options = &run->call->options;
    const char *gpu_ids = device_gpu_ids(options, &run->config);
    if (gpu_ids && request->device != DEVICE_TPU)
        env_set(arena, &request->settings, "CUDA_VISIBLE_DEVICES", gpu_ids);
    else if (gpu_ids)
        say("warning: gpu_ids is not used on a TPU, where --chips chooses the chips");

    /* Off a TPU, Accelerate's launcher spells out its defaults. torchrun knows none of them. */
    bool is_accelerates = !options->torchrun.is_used && request->device != DEVICE_TPU;
    if (is_accelerates)
        env_set(arena, &request->defaults, "ACCELERATE_MIXED_PRECISION", "no");
    add_threads(run, survey, is_accelerates, request);
    if (run->call->command->bit != FOR_LAUNCH)
        return 0;
    return check_other_sections(run, request, err) < 0
               ? -1
               : add_groups(run, is_accelerates, request, err);
}
