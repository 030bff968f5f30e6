/* Weighs the signs in a program against each other. */
#include "framework/script/scan.h"

static bool has(const struct sighting *seen, enum sign sign, enum certainty at_least)
{
    return seen[sign].evidence && seen[sign].certainty >= at_least;
}

static const char *evidence(const struct sighting *seen, enum sign sign, enum certainty at_least)
{
    return has(seen, sign, at_least) ? seen[sign].evidence : NULL;
}

static enum sign keras_backend(const struct sighting *seen, sign_set keras_default)
{
    static const enum sign BACKENDS[] = {SIGN_KERAS_ON_JAX, SIGN_KERAS_ON_TORCH,
                                         SIGN_KERAS_ON_OTHER};
    if (!has(seen, SIGN_KERAS, PERHAPS))
        return SIGN_NONE;
    for (size_t i = 0; i < COUNT_OF(BACKENDS); i++) {
        if (has(seen, BACKENDS[i], PERHAPS))
            return BACKENDS[i];
    }
    for (size_t i = 0; i < COUNT_OF(BACKENDS); i++) {
        if (keras_default & 1U << BACKENDS[i])
            return BACKENDS[i];
    }
    return SIGN_NONE;
}

/* Calls count for more than imports, and an import that may be skipped for least. torch alone
 * cannot reach a TPU, so JAX beside it is taken to be the one that does. */
static bool runs_on_jax(const struct sighting *seen, enum sign keras)
{
    bool compiles = has(seen, SIGN_JAX_COMPILED, PERHAPS);
    bool imports_xla = has(seen, SIGN_XLA, NEVER) || has(seen, SIGN_LIGHTNING, NEVER);
    if (has(seen, SIGN_LIGHTNING_LOOP, PERHAPS) || has(seen, SIGN_XLA_USED, SURELY))
        return false;
    if (has(seen, SIGN_XLA_USED, PERHAPS))
        return compiles && !imports_xla;
    if (compiles || keras == SIGN_KERAS_ON_JAX)
        return true;
    if (has(seen, SIGN_XLA, PERHAPS))
        return false;
    if (has(seen, SIGN_JAX_CALLED, SURELY))
        return true;
    if (has(seen, SIGN_TRAINER, PERHAPS) || has(seen, SIGN_LIGHTNING_PART, PERHAPS))
        return false;
    if (has(seen, SIGN_JAX, SURELY) || has(seen, SIGN_JAX_CALLED, PERHAPS))
        return !has(seen, SIGN_LIGHTNING, PERHAPS) || has(seen, SIGN_LIGHTNING_HELPER, PERHAPS);
    return has(seen, SIGN_JAX, NEVER) && !has(seen, SIGN_TORCH, PERHAPS) && !imports_xla &&
           keras != SIGN_KERAS_ON_TORCH;
}

/* A config file may be what names Lightning's Trainer, so it is assumed unless the script borrows
 * from Lightning for another loop. */
static const char *lightning_spawns(const struct sighting *seen)
{
    if (has(seen, SIGN_LIGHTNING_LOOP, PERHAPS))
        return seen[SIGN_LIGHTNING_LOOP].evidence;
    if (has(seen, SIGN_LIGHTNING_PART, PERHAPS))
        return evidence(seen, SIGN_LIGHTNING, PERHAPS);
    bool has_other_loop =
        has(seen, SIGN_XLA_USED, PERHAPS) || has(seen, SIGN_TRAINER, PERHAPS) ||
        (has(seen, SIGN_LIGHTNING_HELPER, PERHAPS) && has(seen, SIGN_XLA, PERHAPS));
    return has_other_loop ? NULL : evidence(seen, SIGN_LIGHTNING, PERHAPS);
}

/* Those that a mere sighting settles. Signs of the other two have to be weighed. */
static unsigned plain_frameworks(const struct sighting *seen, enum certainty at_least)
{
    unsigned bits = 0;
    for (const struct framework *const *row = FRAMEWORKS; *row; row++) {
        if (*row != &TORCH_XLA && *row != &JAX && has(seen, SIGN_OF(*row), at_least))
            bits |= framework_bit(*row);
    }
    return bits;
}

static const char *needs_cuda(const struct sighting *seen)
{
    if (has(seen, SIGN_CUDA_USED, SURELY))
        return seen[SIGN_CUDA_USED].evidence;
    bool may_choose = has(seen, SIGN_CUDA_ASKED, PERHAPS) || has(seen, SIGN_XLA_USED, PERHAPS) ||
                      plain_frameworks(seen, PERHAPS);
    return may_choose ? NULL : evidence(seen, SIGN_CUDA_NAMED, SURELY);
}

struct traits script_traits(const struct sighting *sightings, sign_set keras_default)
{
    const struct sighting *seen = sightings;
    enum sign keras = keras_backend(seen, keras_default);
    struct traits traits = {.imports_torch =
                                has(seen, SIGN_TORCH, NEVER) || keras == SIGN_KERAS_ON_TORCH,
                            .frameworks = plain_frameworks(seen, NEVER),
                            .needs_ranks = has(seen, SIGN_NEEDS_RANKS, NEVER),
                            .spawns = evidence(seen, SIGN_SPAWN, PERHAPS),
                            .uses_spmd = evidence(seen, SIGN_SPMD, PERHAPS)};
    traits.is_surely_per_host = has(seen, SIGN_SPMD, SURELY) || has(seen, SIGN_SPAWN, SURELY);
    if (runs_on_jax(seen, keras)) {
        traits.frameworks |= framework_bit(&JAX);
        return traits;
    }
    if (has(seen, SIGN_XLA, NEVER) || has(seen, SIGN_LIGHTNING, NEVER))
        traits.frameworks |= framework_bit(&TORCH_XLA);
    traits.is_surely_torch = has(seen, SIGN_XLA, SURELY) || has(seen, SIGN_XLA_USED, SURELY);
    traits.imports_torch_xla = has(seen, SIGN_XLA_IMPORTED, SURELY);
    if (!traits.spawns)
        traits.spawns = lightning_spawns(seen);
    traits.finds_any_device = has(seen, SIGN_XLA_USED, PERHAPS) ||
                              has(seen, SIGN_TRAINER, PERHAPS) ||
                              has(seen, SIGN_ANY_DEVICE, PERHAPS);
    if (!traits.finds_any_device && !plain_frameworks(seen, PERHAPS))
        traits.asks_for_cuda = evidence(seen, SIGN_CUDA_ASKED, PERHAPS);
    traits.needs_cuda = needs_cuda(seen);
    traits.needs_gpu = evidence(seen, SIGN_GPU_ONLY, SURELY);
    traits.spawns_for_gpus = evidence(seen, SIGN_TORCH_SPAWN, SURELY);
    traits.uses_fsdp_v2 = evidence(seen, SIGN_FSDP_V2, SURELY);
    return traits;
}
