#include "cli/config_wizard.h"

#include "base/text.h"
#include "config/node.h"
#include "config/value.h"
#include "machine/discover.h"
#include "machine/machine.h"
#include "machine/processors.h"

#include <stdio.h>

/* In the order of the menu, which is the same on every machine so that answers can be piped. */
enum kind { LOCAL_TPU, CLOUD_TPU, GPU, CPU, KIND_COUNT };
static const char *const KIND_NAMES[] = {"tpu", "cloud", "gpu", "cpu"};

enum {
    IF_CLOUD = 1 << CLOUD_TPU,
    IF_TPU = 1 << LOCAL_TPU | IF_CLOUD,
    IF_NO_TPU = 1 << GPU | 1 << CPU,
    IF_MACHINES = 1 << KIND_COUNT, /* no TPU, and more than one machine */
};

static const struct question {
    const char *key;
    unsigned when;
    struct prompt prompt;
} QUESTIONS[] = {
    {"tpu_name", IF_CLOUD, {.text = "The TPU's name"}},
    {"tpu_zone",
     IF_CLOUD,
     {"Its zone, or `default` for gcloud's", "default", .omitted = "default"}},
    {"num_processes",
     IF_TPU,
     {"Devices, over all hosts", "all", .min = 1, .max = CONFIG_MAX_COUNT, .omitted = "all"}},
    {"num_machines", IF_NO_TPU, {"Machines", "1", .min = 1, .max = MAX_HOSTS}},
    {"machine_rank", IF_MACHINES, {"This machine's number, from 0", "0", .max = MAX_HOSTS - 1}},
    {"main_process_ip", IF_MACHINES, {.text = "The address of machine 0"}},
    {"main_process_port",
     IF_MACHINES,
     {"A free port on it", "29500", .min = 1, .max = CONFIG_MAX_PORT}},
    {"num_processes",
     IF_NO_TPU,
     {"Processes, over all machines", .min = 1, .max = CONFIG_MAX_COUNT}},
    {"mixed_precision", IF_TPU, {"Mixed precision", "no", .choices = "no|bf16|fp16"}},
    {"mixed_precision", IF_NO_TPU, {"Mixed precision", "no", .choices = "no|bf16|fp16|fp8"}},
};

struct wizard {
    struct arena *arena;
    struct node *map;
    bool asks;
    struct shape tpu; /* its generation is NULL if there is none */
    int gpus;
    enum kind kind;
};

static void detect(struct wizard *wizard, struct env env)
{
    struct slice slice;
    struct error err = {0};
    if (discover_slice(wizard->arena, machine_root(env), env, &slice, &err) == 0)
        wizard->tpu = slice.shape;
    else
        say("warning: cannot tell which TPU this is: %s", err.message);
    wizard->gpus = processors_count(machine_root(env), env).gpus;
}

/* KIND_COUNT if the config does not say. */
static enum kind kind_of(const struct config *config)
{
    if (config->distributed_type == DISTRIBUTED_XLA)
        return config->tpu_use_cluster ? CLOUD_TPU : LOCAL_TPU;
    if (config->use_cpu || config->distributed_type == DISTRIBUTED_MULTI_CPU)
        return CPU;
    return config->distributed_type > DISTRIBUTED_NO ? GPU : KIND_COUNT;
}

static void show_menu(const struct wizard *wizard)
{
    const struct shape *shape = &wizard->tpu;
    const char *tpu = "none found";
    if (shape->generation)
        tpu = arena_printf(wizard->arena, "found a %s, %d device%s on %d host%s",
                           shape_type(shape).text, shape_devices(shape),
                           text_plural(shape_devices(shape)), shape_hosts(shape),
                           text_plural(shape_hosts(shape)));
    fprintf(stderr,
            "Enter takes the answer in brackets. Ctrl-C leaves without writing.\n\n"
            "  1. tpu    this machine's TPU, or its pod: %s\n"
            "  2. cloud  a Cloud TPU, by its name\n"
            "  3. gpu    GPUs: %s\n"
            "  4. cpu    CPUs\n\n",
            tpu,
            wizard->gpus ? arena_printf(wizard->arena, "found %d", wizard->gpus) : "none found");
}

static int choose_kind(struct wizard *wizard, enum kind old, struct error *err)
{
    enum kind detected = wizard->tpu.generation ? LOCAL_TPU : wizard->gpus ? GPU : CPU;
    wizard->kind = old == KIND_COUNT ? detected : old;
    if (!wizard->asks)
        return 0;
    show_menu(wizard);
    struct prompt prompt = {"Where will jobs run", KIND_NAMES[wizard->kind],
                            .choices = "tpu|cloud|gpu|cpu"};
    struct node answer;
    if (prompt_ask(wizard->arena, &prompt, &answer, err) < 0)
        return -1;
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        if (text_equal(answer.text, KIND_NAMES[kind]))
            wizard->kind = kind;
    }
    return 0;
}

static void set(const struct wizard *wizard, const char *key, struct node value)
{
    if (value.kind == NODE_NULL)
        node_remove(wizard->arena, wizard->map, key);
    else
        node_set(wizard->arena, wizard->map, key, value);
}

/* NULL if the key is missing or blank. */
static const char *text_at(const struct wizard *wizard, const char *name)
{
    const struct node *key = node_find(wizard->map, name);
    return key && !value_is_blank(key + 1) ? key[1].text : NULL;
}

static int count_at(const struct wizard *wizard, const char *name)
{
    const char *text = text_at(wizard, name);
    int count;
    return text && text_to_int(text, 1, CONFIG_MAX_COUNT, &count) ? count : 1;
}

/* Counts that were meant for other hardware would be poor offers. */
static void reset_counts(const struct wizard *wizard, enum kind old)
{
    struct strings keys = STRINGS("num_processes", "num_machines", "machine_rank");
    for (size_t i = 0; old != wizard->kind && i < keys.count; i++)
        node_remove(wizard->arena, wizard->map, keys.items[i]);
    if (wizard->kind == LOCAL_TPU && wizard->tpu.generation) {
        set(wizard, "num_processes", node_int(wizard->arena, shape_devices(&wizard->tpu)));
        set(wizard, "num_machines", node_int(wizard->arena, shape_hosts(&wizard->tpu)));
    }
}

static bool applies(const struct wizard *wizard, const struct question *question)
{
    unsigned state = 1U << wizard->kind;
    if ((state & IF_NO_TPU) && count_at(wizard, "num_machines") > 1)
        state |= IF_MACHINES;
    return question->when & state;
}

/* Fits the question to the old file and to the answers so far. */
static struct prompt prompt_for(const struct wizard *wizard, const struct question *question)
{
    struct prompt prompt = question->prompt;
    int machines = count_at(wizard, "num_machines");
    if (text_equal(question->key, "machine_rank"))
        prompt.max = machines - 1;
    if (text_equal(question->key, "num_processes") && question->when == IF_NO_TPU) {
        int each = wizard->kind == GPU && wizard->gpus ? wizard->gpus : 1;
        prompt.offer = arena_printf(wizard->arena, "%d", each * machines);
        prompt.multiple_of = machines;
    }
    const char *old = text_at(wizard, question->key);
    if (old && prompt_accepts(wizard->arena, &prompt, old))
        prompt.offer = old;
    return prompt;
}

static void set_device_keys(const struct wizard *wizard)
{
    const char *type = "XLA";
    if (wizard->kind == GPU || wizard->kind == CPU)
        type = count_at(wizard, "num_processes") == 1 ? "NO"
               : wizard->kind == GPU                  ? "MULTI_GPU"
                                                      : "MULTI_CPU";
    set(wizard, "distributed_type", node_text(type));
    set(wizard, "use_cpu", node_bool(wizard->kind == CPU));
    set(wizard, "tpu_use_cluster", node_bool(wizard->kind == CLOUD_TPU));
    if (count_at(wizard, "num_machines") == 1)
        set(wizard, "machine_rank", node_int(wizard->arena, 0));
}

int wizard_run(const struct invocation *call, const struct config *old, bool asks, struct node *map,
               struct error *err)
{
    struct wizard wizard = {.arena = call->arena, .map = map, .asks = asks};
    detect(&wizard, call->env);
    if (choose_kind(&wizard, kind_of(old), err) < 0)
        return -1;
    reset_counts(&wizard, kind_of(old));
    for (const struct question *next = QUESTIONS; next < QUESTIONS + COUNT_OF(QUESTIONS); next++) {
        if (!applies(&wizard, next))
            continue;
        struct prompt prompt = prompt_for(&wizard, next);
        struct node answer;
        if (text_equal(next->key, "mixed_precision") && call->options.job.mixed_precision)
            answer = node_text(call->options.job.mixed_precision);
        else if (!asks)
            answer = prompt_default(call->arena, &prompt);
        else if (prompt_ask(call->arena, &prompt, &answer, err) < 0)
            return -1;
        set(&wizard, next->key, answer);
    }
    set_device_keys(&wizard);
    return 0;
}
