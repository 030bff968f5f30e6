#include "plan/torch_tpu_env.h"

#include "base/text.h"
#include "plan/tpu_env.h"

/* A script need not name its backend, since torch loads whichever is installed. Only the worker
 * can tell which that is, and torch_xla ignores these variables. */
static bool may_be_used(const struct planner *p)
{
    const struct traits *traits = &p->request->traits;
    if (p->framework == FRAMEWORK_JAX)
        return false;
    return traits->imports_torch_tpu || (p->model == MODEL_CHIP && !traits->imports_torch_xla);
}

/* `placed` has the variables of any process with one chip or core. */
static void describe_processes(const struct planner *p, struct env *env, struct env placed)
{
    env_set(p->arena, env, "TORCH_TPU_TOPOLOGY", env_get(placed, "TPU_PROCESS_BOUNDS"));
    env_set(p->arena, env, "TORCH_TPU_SLICEBUILDER_ADDRESSES", p->addresses);
    env_set(p->arena, env, "TORCH_TPU_DEVICES_PER_HOST",
            env_get(placed, "PJRT_LOCAL_PROCESS_COUNT"));
}

/* The ranks' profiles are merged by this time stamp, in nanoseconds. */
static void name_profile(const struct planner *p, struct env *env)
{
    const char *name = "TORCH_TPU_XPROF_SESSION_ID";
    const char *id = env_get(p->request->inherited, name);
    if (!id && p->request->start_time > 0)
        id = arena_printf(p->arena, "%lld000000000", p->request->start_time);
    if (id)
        env_set(p->arena, env, name, id);
}

/* Before a script spawns, set_tpu_launch_env() fills in what is unset. It sees only its own host,
 * which on a pod gives the wrong topology. */
static void describe_pod(const struct planner *p, struct env *env, size_t slice, int host)
{
    struct env placed = {0};
    tpu_env_place_process(p->arena, &placed, &p->slices[slice], p->addresses, 0, 0);
    describe_processes(p, env, placed);
    env_set_int(p->arena, env, "NNODES", (long)p->plan->hosts.count);
    env_set_int(p->arena, env, "NODE_RANK", host);
}

void torch_tpu_env_set(const struct planner *p, struct env *env, size_t slice, int host)
{
    if (!may_be_used(p))
        return;
    if (p->model == MODEL_CHIP) {
        describe_processes(p, env, *env);
        /* Unless this names just one, it takes chip LOCAL_RANK, which may be another job's. */
        struct strings own = strings_split(p->arena, env_get(*env, "TPU_VISIBLE_CHIPS"), ',');
        env_set(p->arena, env, "TPU_VISIBLE_DEVICES", own.items[0]);
    } else if (p->plan->hosts.count > 1) {
        describe_pod(p, env, slice, host);
    }
    if (p->framework != FRAMEWORK_UNKNOWN)
        name_profile(p, env);
    /* Its ranks are the launcher's, so rank 0 is on the first host. */
    if (p->framework == FRAMEWORK_TORCH_TPU && !env_get(*env, "MASTER_ADDR"))
        env_set(p->arena, env, "MASTER_ADDR", planner_first_host(p));
}
