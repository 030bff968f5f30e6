/* What each framework needs to start on a TPU. */
#include "plan/planner.h"

#include "plan/torch_tpu_env.h"
#include "plan/tpu_env.h"

static void set_jax_variables(const struct planner *p, struct env *env)
{
    if (env_get(*env, "MEGASCALE_NUM_SLICES") && p->slice_count == 1)
        return; /* the platform has joined slices, and names their coordinator itself */
    if (p->slice_count == 1) {
        /* JAX asks the metadata server for these two even when told not to ask it. */
        env_set(p->arena, env, "MEGASCALE_NUM_SLICES", "1");
        env_set(p->arena, env, "MEGASCALE_SLICE_ID", "0");
    }
    const char *host = p->request->coordinator_address;
    env_set(p->arena, env, "JAX_COORDINATOR_ADDRESS",
            arena_printf(p->arena, "%s:%d", host ? host : planner_first_host(p),
                         p->request->coordinator_port));
}

void planner_set_tpu_variables(const struct planner *p, struct env *env, size_t slice, int host,
                               int local_rank)
{
    int worker = host - (int)(slice * p->slices[0].hosts.count);
    env_set(p->arena, env, "PJRT_DEVICE", "TPU");
    env_apply(p->arena, env, p->description);
    env_set_int(p->arena, env, "TPU_WORKER_ID", worker);
    if (p->slice_count > 1)
        tpu_env_join_slices(p->arena, env, p->slices, p->slice_count, slice, local_rank);
    if (p->model == MODEL_CHIP) {
        tpu_env_place_process(p->arena, env, &p->slices[slice], p->addresses, worker, local_rank);
        planner_set_rank_variables(p, env, host, local_rank);
    } else if (p->framework != FRAMEWORK_JAX) {
        tpu_env_place_children(p->arena, env, &p->slices[slice], p->addresses, worker);
    }
    bool may_use_jax = p->framework == FRAMEWORK_JAX || p->framework == FRAMEWORK_UNKNOWN;
    /* Naming the platform makes a TPU that fails to start an error, and not a run on the CPU. */
    if (may_use_jax)
        env_set(p->arena, env, "JAX_PLATFORMS", "tpu,cpu");
    if (p->framework == FRAMEWORK_JAX || (may_use_jax && p->model == MODEL_HOST))
        set_jax_variables(p, env);
    if (p->framework == FRAMEWORK_JAX && p->model == MODEL_CHIP) /* its process id */
        env_set(p->arena, env, "TPU_WORKER_ID", env_get(*env, "CLOUD_TPU_TASK_ID"));
    planner_set_master_variables(p, env);
    torch_tpu_env_set(p, env, slice, host);
    sharding_set_variables(p->arena, p->request->shard, env);

    if (p->request->downcast_bf16) {
        env_set(p->arena, env, "XLA_DOWNCAST_BF16", "1");
        env_set(p->arena, env, "ACCELERATE_DOWNCAST_BF16", "1");
    } else if (p->request->stores_bf16) {
        env_set(p->arena, env, "XLA_USE_BF16", "1");
    }
}
