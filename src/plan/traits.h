/* What a script's source says about how it must be started. */
#pragma once

#include <stdbool.h>

struct traits {
    bool imports_torch;     /* torch, or a library that is mostly used with it */
    bool imports_torch_xla; /* or Accelerate, which stands on it */
    bool imports_torch_tpu; /* or names its device, module or process group */
    bool imports_jax;
    bool needs_ranks; /* starts a process group, or looks up one of torchrun's variables */

    /* The evidence, such as "xmp.spawn at train.py:80", or NULL. */
    const char *spawns;
    const char *uses_spmd;
};

enum framework { FRAMEWORK_UNKNOWN, FRAMEWORK_TORCH, FRAMEWORK_TORCH_TPU, FRAMEWORK_JAX };

/* JAX scripts borrow torch's data loader, and torch scripts borrow JAX's kernels. */
static inline enum framework traits_framework(const struct traits *traits)
{
    if (traits->imports_torch_xla)
        return FRAMEWORK_TORCH;
    if (traits->imports_torch_tpu)
        return FRAMEWORK_TORCH_TPU;
    if (traits->imports_jax)
        return FRAMEWORK_JAX;
    return traits->imports_torch ? FRAMEWORK_TORCH : FRAMEWORK_UNKNOWN;
}
