#include "framework/framework.h"

static void name_coordinator(const struct tpu_task *task, struct env *env)
{
    if (env_get(*env, "MEGASCALE_NUM_SLICES") && task->slice_count == 1)
        return; /* the platform has joined slices, and names their coordinator itself */
    if (task->slice_count == 1) {
        /* JAX asks the metadata server for these two even when told not to ask it. */
        env_set(task->arena, env, "MEGASCALE_NUM_SLICES", "1");
        env_set(task->arena, env, "MEGASCALE_SLICE_ID", "0");
    }
    env_set(task->arena, env, "JAX_COORDINATOR_ADDRESS", task->coordinator);
}

static void set_variables(const struct tpu_task *task, struct env *env)
{
    if (!framework_may_be(task->framework, &JAX))
        return;
    /* Naming the platform makes a TPU that fails to start an error, and not a run on the CPU. */
    env_set(task->arena, env, "JAX_PLATFORMS", "tpu,cpu");
    if (task->framework == &JAX || task->model == MODEL_HOST)
        name_coordinator(task, env);
    if (task->framework == &JAX && task->model == MODEL_CHIP) /* its process id */
        env_set(task->arena, env, "TPU_WORKER_ID", env_get(*env, "CLOUD_TPU_TASK_ID"));
}

const struct framework JAX = {
    .name = "jax",
    .title = "JAX",
    .package = "jax",
    /* Other libraries are known by what they require. These may not be installed where a dry run
     * looks, or do not declare their framework. */
    .imports =
        "jax jaxlib flax optax equinox haiku orbax torchax torch_xla2 MaxText maxtext "
        "maxdiffusion easydel tunix levanter haliax axlearn paxml praxis t5x kauldron numpyro",
    .model = MODEL_HOST,
    .reason = "for JAX",
    .takes_every_device = true,
    .may_fork = true,
    .may_be_mistaken = true,
    .set_variables = set_variables,
};
