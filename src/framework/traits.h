/* What a script's source says about how it must be started. */
#pragma once

#include <stdbool.h>

struct traits {
    bool imports_torch;     /* torch, or a library that is mostly used with it */
    bool imports_torch_xla; /* or Accelerate, which stands on it */
    bool imports_torch_tpu; /* or names its device, module or process group */
    bool imports_jax;       /* by itself or through a library, and not as a mere option */
    bool needs_ranks;       /* starts a process group, or looks up one of torchrun's variables */

    /* These hold whichever branches the script takes. */
    bool is_surely_torch;    /* it loads torch_xla, so any JAX in it is there for kernels */
    bool is_surely_per_host; /* it spawns, or uses SPMD */

    /* The evidence, such as "xmp.spawn at train.py:80", or NULL. */
    const char *spawns;
    const char *uses_spmd;

    /* The same, but only from code that no test guards. */
    const char *uses_fsdp_v2; /* Trainer's own sharding */
    const char *needs_cuda;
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
