#include "plan/sharding.h"

#include "base/text.h"

const char *sharding_name(enum sharding sharding)
{
    static const char *const NAMES[SHARDING_COUNT] = {[SHARDING_REPLICATED] = "replicated",
                                                      [SHARDING_OPTIMIZER] = "optimizer",
                                                      [SHARDING_FSDP] = "fsdp"};
    return NAMES[sharding];
}

bool sharding_by_name(const char *name, enum sharding *sharding)
{
    for (enum sharding each = SHARDING_REPLICATED; each < SHARDING_COUNT; each++) {
        if (text_equal(name, sharding_name(each))) {
            *sharding = each;
            return true;
        }
    }
    return false;
}

void sharding_set_variables(struct arena *arena, struct shard_request request, struct env *env)
{
    if (!request.is_wanted)
        return;
    env_set(arena, env, "SLICERUN_SHARD", sharding_name(request.sharding));
    env_set_int(arena, env, "SLICERUN_GRADIENT_CHECKPOINTING", request.checkpoints);
    if (request.uses_spmd)
        env_set(arena, env, "XLA_USE_SPMD", "1");
    /* Every process must run the same program, so sets must have the same order in all. */
    env_set(arena, env, "PYTHONHASHSEED", "0");
}

const char *sharding_flags(struct arena *arena, const char *name, bool checkpoints)
{
    return arena_printf(arena, "--shard %s%s", name,
                        checkpoints ? " --gradient-checkpointing" : "");
}
