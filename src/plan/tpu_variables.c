/* What a process needs to start on a TPU. */
#include "plan/planner.h"

#include "base/text.h"
#include "topology/tpu_env.h"

#include <string.h>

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
        .given = p->spec->variables,
        .start_time = request->start_time};
    for (const struct framework *const *row = FRAMEWORKS; *row; row++) {
        if ((*row)->set_variables)
            (*row)->set_variables(&task, env);
    }
}

static void set_variables(const struct planner *p, struct env *env, size_t slice, int host,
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

/* A script for GPUs spawns without a thought for chips. So its process is told, for each child,
 * what else that one would have got from the launcher. See python/slicerun/_cuda/spawning.py. */
static void place_gpu_children(const struct planner *p, struct env *env, size_t slice, int host)
{
    struct plan plan = *p->plan;
    struct planner by_chip = *p;
    by_chip.plan = &plan;
    by_chip.model = MODEL_CHIP;
    by_chip.per_host = slice_processes_per_host(p->slices);
    plan.count = plan.hosts.count * (size_t)by_chip.per_host;
    for (int rank = 0; rank < by_chip.per_host; rank++) {
        struct env child = {0};
        struct strings lines = {0};
        set_variables(&by_chip, &child, slice, host, rank);
        for (size_t i = 0; i < child.count; i++) {
            struct env_var var = child.vars[i];
            if (var.value && !text_equal(var.value, env_get(*env, var.name)))
                strings_push(p->arena, &lines,
                             arena_printf(p->arena, "%s=%s", var.name, var.value));
        }
        env_set(p->arena, env, arena_printf(p->arena, "SLICERUN_CUDA_CHILD_%d", rank),
                strings_join(p->arena, lines, "\n"));
    }
}

void planner_set_tpu_variables(const struct planner *p, struct env *env, size_t slice, int host,
                               int local_rank)
{
    set_variables(p, env, slice, host, local_rank);
    if (!p->spec->map_cuda)
        return;
    /* It names the package that is the script's own, even where that is installed. */
    const char *name =
        p->request->kind == PROGRAM_MODULE ? p->request->command.items[0] : "__main__";
    env_set(p->arena, env, "SLICERUN_MAP_CUDA", arena_strndup(p->arena, name, strcspn(name, ".")));
    if (p->model == MODEL_HOST)
        place_gpu_children(p, env, slice, host);
}
