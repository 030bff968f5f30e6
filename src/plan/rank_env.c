/* The variables that torchrun and `accelerate launch` give a process. */
#include "plan/planner.h"

static void set_default(const struct planner *p, struct env *env, const char *name,
                        const char *value)
{
    if (!env_get(p->request->inherited, name) && !env_get(*env, name))
        env_set(p->arena, env, name, value);
}

const char *planner_first_host(const struct planner *p)
{
    return p->plan->hosts.count == 1 ? "127.0.0.1" : p->plan->hosts.items[0];
}

/* As torchrun sets them. On a TPU the task corrects RANK once the runtime has numbered it. */
void planner_set_rank_variables(const struct planner *p, struct env *env, int host, int local_rank)
{
    struct arena *arena = p->arena;
    env_set_int(arena, env, "RANK", (long)host * p->per_host + local_rank);
    env_set_int(arena, env, "WORLD_SIZE", (long)p->plan->count);
    env_set_int(arena, env, "LOCAL_RANK", local_rank);
    env_set_int(arena, env, "LOCAL_WORLD_SIZE", p->per_host);
    env_set_int(arena, env, "GROUP_RANK", host);
    env_set_int(arena, env, "GROUP_WORLD_SIZE", (long)p->plan->hosts.count);
    env_set(arena, env, "ROLE_NAME", p->spec->role);
    env_set(arena, env, "ROLE_RANK", env_get(*env, "RANK"));
    env_set(arena, env, "ROLE_WORLD_SIZE", env_get(*env, "WORLD_SIZE"));
    env_set(arena, env, "TORCHELASTIC_RUN_ID", p->spec->run_id);
}

/* On a pod only the runtime knows which host has process 0, and so serves torch's store. */
void planner_set_master_variables(const struct planner *p, struct env *env)
{
    const char *address = p->spec->main_process_ip;
    if (!address && (p->request->device != DEVICE_TPU || p->plan->hosts.count == 1))
        address = planner_first_host(p);
    if (address || env_get(p->request->inherited, "MASTER_ADDR"))
        env_set(p->arena, env, "MASTER_ADDR", address);
    env_set_int(p->arena, env, "MASTER_PORT", p->request->master_port);
}

void planner_set_variables_off_tpu(const struct planner *p, struct env *env, int host,
                                   int local_rank)
{
    if (p->request->device == DEVICE_CPU) {
        env_set(p->arena, env, "ACCELERATE_USE_CPU", "True");
        env_set(p->arena, env, "USE_TORCH_XLA", "0"); /* else Accelerate prefers XLA, even so */
        env_set(p->arena, env, "TORCH_DEVICE_BACKEND_AUTOLOAD", "0"); /* keeps TorchTPU out */
        env_set(p->arena, env, "PJRT_DEVICE", "CPU");
        env_set(p->arena, env, "JAX_PLATFORMS", "cpu");
    }
    if (!p->request->has_ranks)
        return;
    planner_set_rank_variables(p, env, host, local_rank);
    planner_set_master_variables(p, env);
    /* Rank 0 serves torch's store, since there is no agent of torchrun's to do it. */
    env_set(p->arena, env, "TORCHELASTIC_USE_AGENT_STORE", "False");
    set_default(p, env, "TORCH_NCCL_ASYNC_ERROR_HANDLING", "1");
}

void planner_set_common_variables(const struct planner *p, struct env *env)
{
    const struct request *request = p->request;
    env_set(p->arena, env, "PYTHONUNBUFFERED", "1");
    env_set_int(p->arena, env, "TORCHELASTIC_RESTART_COUNT", 0);
    env_set_int(p->arena, env, "TORCHELASTIC_MAX_RESTARTS", request->spec->max_restarts);
    if (request->spec->mixed_precision)
        env_set(p->arena, env, "ACCELERATE_MIXED_PRECISION", request->spec->mixed_precision);
    if (request->spec->debug)
        env_set(p->arena, env, "ACCELERATE_DEBUG_MODE", "true");
    for (size_t i = 0; i < request->defaults.count; i++)
        set_default(p, env, request->defaults.vars[i].name, request->defaults.vars[i].value);
    if (request->device != DEVICE_TPU && p->per_host > 1)
        set_default(p, env, "OMP_NUM_THREADS", "1");
}
