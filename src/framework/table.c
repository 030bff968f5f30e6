#include "framework/framework.h"

/* JAX scripts borrow torch's data loader, and torch scripts borrow JAX's kernels. */
const struct framework *const FRAMEWORKS[] = {&TORCH_XLA, &TORCH_TPU, &JAX, NULL};

_Static_assert(COUNT_OF(FRAMEWORKS) - 1 <= MAX_FRAMEWORKS, "each needs a bit among the signs");

const struct framework UNKNOWN_FRAMEWORK = {
    .name = "any",
    .model = MODEL_CHIP,
    .has_device_threads = true,
    .may_be_mistaken = true,
};

int framework_index(const struct framework *framework)
{
    int index = 0;
    while (FRAMEWORKS[index] && FRAMEWORKS[index] != framework)
        index++;
    return index;
}

unsigned framework_bit(const struct framework *framework)
{
    return 1U << framework_index(framework);
}

struct strings framework_packages(struct arena *arena)
{
    struct strings packages = {0};
    for (const struct framework *const *row = FRAMEWORKS; *row; row++)
        strings_push(arena, &packages, (*row)->package);
    return packages;
}

bool framework_may_be(const struct framework *planned, const struct framework *framework)
{
    return planned == framework || planned == &UNKNOWN_FRAMEWORK;
}

bool traits_use(const struct traits *traits, const struct framework *framework)
{
    return traits->frameworks & framework_bit(framework);
}

const struct framework *traits_framework(const struct traits *traits)
{
    for (const struct framework *const *row = FRAMEWORKS; *row; row++) {
        if (traits_use(traits, *row))
            return *row;
    }
    return traits->imports_torch ? &TORCH_XLA : &UNKNOWN_FRAMEWORK;
}

/* xmp.spawn, SPMD and Lightning's own processes have no counterpart in TorchTPU. */
static bool needs_torch_xla(const struct traits *traits)
{
    return traits->imports_torch_xla ||
           ((traits->uses_spmd || traits->spawns) && !traits_use(traits, &TORCH_TPU));
}

void traits_choose_backend(struct traits *traits, unsigned installed)
{
    unsigned xla = framework_bit(&TORCH_XLA);
    unsigned tpu = framework_bit(&TORCH_TPU);
    if (traits_framework(traits) == &TORCH_XLA && (installed & (xla | tpu)) == tpu &&
        !needs_torch_xla(traits))
        traits->frameworks = (traits->frameworks & ~xla) | tpu;
}
