/* What TorchTPU asks of a launcher, beyond torchrun's variables. It derives libtpu's from these. */
#include "framework/framework.h"
#include "topology/tpu_env.h"

/* A script may load torch in a way that cannot be read, and a dry run may not see what a host has
 * installed. torch_xla ignores these variables. */
static bool may_be_used(const struct tpu_task *task)
{
    if (traits_use(task->traits, &TORCH_TPU))
        return true;
    return task->model == MODEL_CHIP && framework_may_be(task->framework, &TORCH_XLA) &&
           !traits_use(task->traits, &TORCH_XLA);
}

/* `placed` has the variables of any process with one chip or core. */
static void describe_processes(const struct tpu_task *task, struct env *env, struct env placed)
{
    env_set(task->arena, env, "TORCH_TPU_TOPOLOGY", env_get(placed, "TPU_PROCESS_BOUNDS"));
    env_set(task->arena, env, "TORCH_TPU_SLICEBUILDER_ADDRESSES", task->addresses);
    env_set(task->arena, env, "TORCH_TPU_DEVICES_PER_HOST",
            env_get(placed, "PJRT_LOCAL_PROCESS_COUNT"));
}

/* The ranks' profiles are merged by this time stamp, in nanoseconds. */
static void name_profile(const struct tpu_task *task, struct env *env)
{
    const char *name = "TORCH_TPU_XPROF_SESSION_ID";
    const char *id = env_get(task->inherited, name);
    if (!id && task->start_time > 0)
        id = arena_printf(task->arena, "%lld000000000", task->start_time);
    if (id)
        env_set(task->arena, env, name, id);
}

/* That cache would stay in /dev/shm for ever, and ours takes its place. Its tier 3 needs it. */
static void keep_out_of_shared_memory(const struct tpu_task *task, struct env *env)
{
    const char *name = "TORCH_TPU_TIER2_COMPILATION_CACHE";
    const char *tier_3 = "TORCH_TPU_TIER3_COMPILATION_CACHE_ROOT";
    if (!env_get(task->inherited, name) && !env_get(task->inherited, tier_3) &&
        !env_get(task->given, tier_3))
        env_set(task->arena, env, name, "disabled");
}

/* Before a script spawns, set_tpu_launch_env() fills in what is unset. It sees only its own host,
 * which on a pod gives the wrong topology. */
static void describe_pod(const struct tpu_task *task, struct env *env)
{
    struct env placed = {0};
    tpu_env_place_process(task->arena, &placed, task->slice, task->addresses, 0, 0);
    describe_processes(task, env, placed);
    env_set_int(task->arena, env, "NNODES", task->host_count);
    env_set_int(task->arena, env, "NODE_RANK", task->host);
}

static void set_variables(const struct tpu_task *task, struct env *env)
{
    if (!may_be_used(task))
        return;
    if (task->model == MODEL_CHIP) {
        describe_processes(task, env, *env);
        /* Unless this names just one, it takes chip LOCAL_RANK, which may be another job's. */
        struct strings own = strings_split(task->arena, env_get(*env, "TPU_VISIBLE_CHIPS"), ',');
        env_set(task->arena, env, "TPU_VISIBLE_DEVICES", own.items[0]);
    } else if (task->host_count > 1) {
        describe_pod(task, env);
    }
    if (task->framework != &TORCH_XLA)
        keep_out_of_shared_memory(task, env);
    if (task->framework != &UNKNOWN_FRAMEWORK)
        name_profile(task, env);
    /* Its ranks are the launcher's, so rank 0 is on the first host. */
    if (task->framework == &TORCH_TPU && !env_get(*env, "MASTER_ADDR"))
        env_set(task->arena, env, "MASTER_ADDR", task->first_host);
}

const struct framework TORCH_TPU = {
    .name = "torch_tpu",
    .title = "TorchTPU",
    .package = "torch-tpu",
    .is_torch_backend = true,
    .imports = "torch_tpu torch.tpu",
    .calls = "torch_tpu torch.tpu",
    .device = "tpu",
    .process_group = "tpu_dist",
    .spawn_calls = "*.set_tpu_launch_env *.prepare_tpu_environment", /* its earlier name */
    .model = MODEL_CHIP,
    .reason = "for TorchTPU",
    .may_fork = true,
    .set_variables = set_variables,
};
