/* What a process needs to start on a TPU. */
#include "plan/planner.h"

#include "topology/tpu_env.h"

static void set_framework_variables(const struct planner *p, struct env *env, size_t slice,
                                    int host)
{
    const struct request *request = p->request;
    const char *first_host = planner_first_host(p);
    struct tpu_task task = {
        .arena = p->arena,
        .framework = p->framework,
        .traits = &request->traits,
        .model = p->model,
        .slice = &p->slices[slice],
        .slice_count = p->slice_count,
        .addresses = p->addresses,
        .host = host,
        .host_count = (int)p->plan->hosts.count,
        .first_host = first_host,
        .coordinator =
            arena_printf(p->arena, "%s:%d",
                         request->coordinator_address ? request->coordinator_address : first_host,
                         request->coordinator_port),
        .inherited = request->inherited,
        .start_time = request->start_time};
    for (const struct framework *const *row = FRAMEWORKS; *row; row++) {
        if ((*row)->set_variables)
            (*row)->set_variables(&task, env);
    }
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
    } else if (!p->framework->takes_every_device) {
        tpu_env_place_children(p->arena, env, &p->slices[slice], p->addresses, worker,
                               p->slice_count > 1);
    }
    planner_set_master_variables(p, env);
    set_framework_variables(p, env, slice, host);
    sharding_set_variables(p->arena, p->request->shard, env);

    if (p->spec->downcast_bf16) {
        env_set(p->arena, env, "XLA_DOWNCAST_BF16", "1");
        env_set(p->arena, env, "ACCELERATE_DOWNCAST_BF16", "1");
    } else if (p->request->stores_bf16) {
        env_set(p->arena, env, "XLA_USE_BF16", "1");
    }
}
