#include "estimate/fit_words.h"

#include <math.h>

enum { SHORTEST_USEFUL_LENGTH = 128, USUAL_LORA_RANK = 16 };

struct byte_count fit_size(double bytes)
{
    return text_from_bytes((int64_t)fmin(bytes, 0x1p62));
}

const char *fit_plan_name(struct arena *arena, struct memory_plan plan)
{
    return arena_printf(arena, "%s%s", sharding_name(plan.sharding),
                        plan.checkpoints ? " + checkpointing" : "");
}

struct strings fit_plan_flags(struct arena *arena, struct memory_plan plan)
{
    struct strings flags = {0};
    strings_extend(arena, &flags, STRINGS("--shard", sharding_name(plan.sharding)));
    if (plan.checkpoints)
        strings_push(arena, &flags, "--gradient-checkpointing");
    return flags;
}

struct strings fit_precision_flags(struct arena *arena, enum precision precision)
{
    struct strings flags = {0};
    if (precision == PRECISION_MIXED || precision == PRECISION_BF16)
        strings_extend(arena, &flags, STRINGS("--mixed_precision", "bf16"));
    if (precision == PRECISION_BF16)
        strings_extend(arena, &flags, STRINGS("--env", "XLA_USE_BF16=1"));
    return flags;
}

const char *fit_usage(struct arena *arena, const struct footprint *footprint, double hbm)
{
    return arena_printf(arena, "%s of %s on each device (%.0f%%%s)",
                        fit_size(footprint->total).text, fit_size(hbm).text,
                        ceil(100 * footprint->total / hbm),
                        footprint_is_tight(footprint) ? ", a tight fit" : "");
}

static bool try_change(struct arena *arena, const struct scenario *changed, const char *change,
                       struct strings *remedies)
{
    struct footprint best = fit_choose(changed, false);
    if (!footprint_fits(&best))
        return false;
    strings_push(arena, remedies,
                 arena_printf(arena, "%s, with %s: %s", change,
                              strings_join(arena, fit_plan_flags(arena, best.plan), " "),
                              fit_usage(arena, &best, changed->hardware.hbm)));
    return true;
}

static void try_smaller_batch(struct arena *arena, struct scenario trial, struct strings *remedies)
{
    struct memory_plan plan = fit_choose(&trial, false).plan;
    trial.work.batch = fit_largest_batch(&trial, plan, VERDICT_LIKELY);
    if (trial.work.batch > 0)
        try_change(arena, &trial, arena_printf(arena, "a batch of %d", trial.work.batch), remedies);
}

static void try_shorter(struct arena *arena, struct scenario trial, struct strings *remedies)
{
    while ((trial.work.length /= 2) >= SHORTEST_USEFUL_LENGTH) {
        if (try_change(arena, &trial, arena_printf(arena, "a length of %d", trial.work.length),
                       remedies))
            return;
    }
}

/* Mixed precision costs no accuracy, so the other is named only if that is not enough. */
static void try_bf16(struct arena *arena, struct scenario trial, struct strings *remedies)
{
    bool is_fp32 = trial.work.precision == PRECISION_FP32;
    trial.work.precision = PRECISION_MIXED;
    if (is_fp32 && try_change(arena, &trial, "--mixed_precision bf16", remedies))
        return;
    if (trial.is_torch_tpu) { /* which has no switch for it */
        trial.work.precision = PRECISION_BF16_WEIGHTS;
        try_change(arena, &trial, "the model loaded in bf16", remedies);
        return;
    }
    trial.work.precision = PRECISION_BF16;
    const char *flags = strings_join(arena, fit_precision_flags(arena, PRECISION_BF16), " ");
    try_change(arena, &trial, arena_printf(arena, "%s, which stores everything in bf16", flags),
               remedies);
}

struct strings fit_remedies(struct arena *arena, const struct scenario *scenario)
{
    struct strings remedies = {0};
    try_smaller_batch(arena, *scenario, &remedies);
    try_shorter(arena, *scenario, &remedies);
    try_bf16(arena, *scenario, &remedies);
    struct scenario trial = *scenario;
    trial.work.optimizer = optimizer_by_name("adafactor");
    try_change(arena, &trial, "the Adafactor optimizer", &remedies);
    trial = *scenario;
    trial.work.has_attention_kernel = true;
    try_change(arena, &trial, "a flash attention kernel", &remedies);
    trial = *scenario;
    trial.work.lora_rank = USUAL_LORA_RANK;
    if (!scenario->work.is_frozen && fit_adapter_parameters(scenario) == 0)
        try_change(arena, &trial, arena_printf(arena, "LoRA of rank %d", USUAL_LORA_RANK),
                   &remedies);
    return remedies;
}
