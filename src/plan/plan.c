#include "plan/plan.h"

#include "base/text.h"
#include "plan/tpu_env.h"
#include "topology/variables.h"

struct planner {
    struct arena *arena;
    const struct slice *slices;
    size_t slice_count;
    const struct request *request;
    struct plan *plan;

    enum framework framework;
    enum process_model model;
    int per_host;
    struct strings argv;

    /* Of the slice being planned. They grow with the pod, so its processes share one copy. */
    struct env description;
    const char *addresses;
};

static const char *choose_model(struct planner *p)
{
    const struct traits *traits = &p->request->traits;
    p->model = p->request->model;
    if (p->model != MODEL_AUTO)
        return "as --process-model asks";

    p->model = MODEL_HOST;
    if (traits->spawns)
        return arena_printf(p->arena, "since the script starts its own (%s)", traits->spawns);
    if (traits->uses_spmd)
        return arena_printf(p->arena, "for SPMD (%s)", traits->uses_spmd);
    bool is_spmd = false;
    const char *spmd = env_get(p->request->extra, "XLA_USE_SPMD");
    spmd = spmd ? spmd : env_get(p->request->forwarded, "XLA_USE_SPMD");
    spmd = spmd ? spmd : env_get(p->request->inherited, "XLA_USE_SPMD");
    if (spmd && text_to_bool(spmd, &is_spmd) && is_spmd)
        return "for SPMD (XLA_USE_SPMD is set)";
    if (p->framework == FRAMEWORK_JAX)
        return "for JAX";
    p->model = MODEL_CHIP;
    return NULL;
}

static const char *describe_model(const struct planner *p, const char *reason)
{
    const struct generation *generation = p->slices[0].shape.generation;
    const char *unit = generation->nodes_per_chip > 1 ? "core" : "chip";
    bool has_threads = p->model == MODEL_CHIP && p->plan->runs_python &&
                       p->framework != FRAMEWORK_JAX && generation_devices_per_node(generation) > 1;
    return arena_printf(p->arena, "one per %s%s%s%s", p->model == MODEL_HOST ? "host" : unit,
                        has_threads ? " with two device threads" : "", reason ? ", " : "",
                        reason ? reason : "");
}

static int check_slices(const struct planner *p, struct error *err)
{
    const struct shape *shape = &p->slices[0].shape;
    for (size_t i = 1; i < p->slice_count; i++) {
        const struct shape *other = &p->slices[i].shape;
        if (other->generation != shape->generation || !bounds_equal(other->hosts, shape->hosts) ||
            !bounds_equal(other->chips_per_host, shape->chips_per_host)) {
            return error_usage(err, "the slices of one job must be alike, but these are %s and %s",
                               shape_type(shape).text, shape_type(other).text);
        }
    }
    int devices = shape_devices(shape) * (int)p->slice_count;
    if (p->request->num_processes && p->request->num_processes != devices) {
        error_usage(err, "--num_processes is %d, but this %s has %d device%s",
                    p->request->num_processes, shape_type(shape).text, devices,
                    text_plural(devices));
        return error_hint(err, "leave the flag out to use them all");
    }
    return 0;
}

static int lay_out_tpu(struct planner *p, const char **layout, struct error *err)
{
    if (check_slices(p, err) < 0)
        return -1;
    *layout = describe_model(p, choose_model(p));
    p->per_host = p->model == MODEL_CHIP ? shape_nodes_per_host(&p->slices[0].shape) : 1;
    return 0;
}

static int lay_out_cpu(struct planner *p, struct error *err)
{
    int hosts = (int)p->plan->hosts.count;
    int total = p->request->num_processes ? p->request->num_processes : hosts;
    if (total % hosts != 0) {
        error_usage(err, "%d processes cannot be shared evenly among %d hosts", total, hosts);
        return error_hint(err, "--num_processes counts the processes of all hosts together");
    }
    if (total > MAX_CPU_PROCESSES)
        return error_usage(err, "%d processes are over the limit of %d", total, MAX_CPU_PROCESSES);
    p->per_host = total / hosts;
    return 0;
}

static struct strings worker_argv(const struct planner *p)
{
    const struct request *request = p->request;
    if (!p->plan->runs_python)
        return request->command;
    static const char *const FRAMEWORKS[] = {
        [FRAMEWORK_UNKNOWN] = "any", [FRAMEWORK_TORCH] = "torch", [FRAMEWORK_JAX] = "jax"};
    const char *role = request->device != DEVICE_TPU ? "plain"
                       : p->model == MODEL_CHIP      ? "chip"
                                                     : "host";
    struct strings argv = {0};
    strings_extend(p->arena, &argv,
                   STRINGS(request->python, request->boot, "worker", role, FRAMEWORKS[p->framework],
                           request->main_function,
                           request->kind == PROGRAM_MODULE ? "module" : "script"));
    strings_extend(p->arena, &argv, request->command);
    return argv;
}

static const char *first_host(const struct planner *p)
{
    return p->plan->hosts.count == 1 ? "127.0.0.1" : p->plan->hosts.items[0];
}

/* As torchrun sets them. On a TPU the worker corrects RANK once the runtime has numbered it. */
static void set_rank_variables(const struct planner *p, struct env *env, int host, int local_rank)
{
    struct arena *arena = p->arena;
    env_set_int(arena, env, "RANK", (long)host * p->per_host + local_rank);
    env_set_int(arena, env, "WORLD_SIZE", (long)p->plan->count);
    env_set_int(arena, env, "LOCAL_RANK", local_rank);
    env_set_int(arena, env, "LOCAL_WORLD_SIZE", p->per_host);
    env_set_int(arena, env, "GROUP_RANK", host);
    env_set_int(arena, env, "GROUP_WORLD_SIZE", (long)p->plan->hosts.count);
    env_set(arena, env, "TORCHELASTIC_RUN_ID", p->request->run_id);
}

/* On a pod only the runtime knows which host has process 0, and so serves torch's store. */
static void set_master_variables(const struct planner *p, struct env *env)
{
    const char *address = p->request->master_address;
    if (!address && (p->request->device != DEVICE_TPU || p->plan->hosts.count == 1))
        address = first_host(p);
    if (address || env_get(p->request->inherited, "MASTER_ADDR"))
        env_set(p->arena, env, "MASTER_ADDR", address);
    env_set_int(p->arena, env, "MASTER_PORT", p->request->master_port);
}

static void set_unless_inherited(const struct planner *p, struct env *env, const char *name,
                                 const char *value)
{
    if (!env_get(p->request->inherited, name))
        env_set(p->arena, env, name, value);
}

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
    env_set(
        p->arena, env, "JAX_COORDINATOR_ADDRESS",
        arena_printf(p->arena, "%s:%d", host ? host : first_host(p), p->request->coordinator_port));
}

static void set_tpu_variables(const struct planner *p, struct env *env, size_t slice, int host,
                              int local_rank)
{
    int worker = host - (int)(slice * p->slices[0].hosts.count);
    env_set(p->arena, env, "PJRT_DEVICE", "TPU");
    env_apply(p->arena, env, p->description);
    env_set_int(p->arena, env, "TPU_WORKER_ID", worker);
    if (p->slice_count > 1)
        tpu_env_join_slices(p->arena, env, p->slices, p->slice_count, slice, local_rank);
    if (p->model == MODEL_CHIP) {
        tpu_env_place_process(p->arena, env, &p->slices[slice].shape, p->addresses, worker,
                              local_rank);
        set_rank_variables(p, env, host, local_rank);
    }
    /* Naming the platform makes a TPU that fails to start an error, and not a run on the CPU. */
    if (p->framework != FRAMEWORK_TORCH)
        env_set(p->arena, env, "JAX_PLATFORMS", "tpu,cpu");
    if (p->framework == FRAMEWORK_JAX ||
        (p->framework != FRAMEWORK_TORCH && p->model == MODEL_HOST))
        set_jax_variables(p, env);
    if (p->framework == FRAMEWORK_JAX && p->model == MODEL_CHIP) /* its process id */
        env_set(p->arena, env, "TPU_WORKER_ID", env_get(*env, "CLOUD_TPU_TASK_ID"));
    set_master_variables(p, env);

    if (text_equal(p->request->mixed_precision, "bf16"))
        env_set(p->arena, env, p->request->downcast_bf16 ? "XLA_DOWNCAST_BF16" : "XLA_USE_BF16",
                "1");
    if (p->request->downcast_bf16)
        env_set(p->arena, env, "ACCELERATE_DOWNCAST_BF16", "1");
}

static void set_cpu_variables(const struct planner *p, struct env *env, int host, int local_rank)
{
    env_set(p->arena, env, "ACCELERATE_USE_CPU", "True");
    env_set(p->arena, env, "USE_TORCH_XLA", "0"); /* else Accelerate prefers XLA, even so */
    env_set(p->arena, env, "PJRT_DEVICE", "CPU");
    env_set(p->arena, env, "JAX_PLATFORMS", "cpu");
    set_rank_variables(p, env, host, local_rank);
    set_master_variables(p, env);
    if (p->per_host > 1)
        set_unless_inherited(p, env, "OMP_NUM_THREADS", "1");
}

static void set_common_variables(const struct planner *p, struct env *env)
{
    const struct request *request = p->request;
    env_set(p->arena, env, "PYTHONUNBUFFERED", "1");
    env_set_int(p->arena, env, "TORCHELASTIC_RESTART_COUNT", 0);
    env_set_int(p->arena, env, "TORCHELASTIC_MAX_RESTARTS", request->max_restarts);
    if (request->mixed_precision)
        env_set(p->arena, env, "ACCELERATE_MIXED_PRECISION", request->mixed_precision);
    if (request->debug)
        env_set(p->arena, env, "ACCELERATE_DEBUG_MODE", "true");
}

/* torch_xla keeps any value that it finds, so one left over from elsewhere would win. */
static struct env stale_variables(const struct planner *p)
{
    struct env stale = {0};
    struct strings names = {0};
    struct env inherited = p->request->inherited;
    for (size_t i = 0; i < inherited.count && p->request->device == DEVICE_TPU; i++) {
        const char *name = inherited.vars[i].name;
        bool is_stale = variable_places_process(name) || text_equal(name, "TORCHELASTIC_RUN_ID") ||
                        text_equal(name, "TORCHELASTIC_USE_AGENT_STORE");
        if (is_stale && inherited.vars[i].value) {
            env_set(p->arena, &stale, name, NULL);
            strings_push(p->arena, &names, name);
        }
    }
    if (names.count > 0) {
        strings_push(p->arena, &p->plan->notes,
                     arena_printf(p->arena, "overriding %s from the environment",
                                  strings_join(p->arena, names, ", ")));
    }
    return stale;
}

static void add_process(struct planner *p, size_t slice, int host, int local_rank, struct env stale)
{
    int task = host * p->per_host + local_rank;
    struct planned_process *process = &p->plan->processes[task];
    *process = (struct planned_process){.host = host, .local_rank = local_rank, .argv = p->argv};
    env_apply(p->arena, &process->edits, p->request->forwarded);
    env_apply(p->arena, &process->edits, stale);
    if (p->request->device == DEVICE_TPU)
        set_tpu_variables(p, &process->edits, slice, host, local_rank);
    else if (p->request->device == DEVICE_CPU)
        set_cpu_variables(p, &process->edits, host, local_rank);
    set_common_variables(p, &process->edits);
    env_apply(p->arena, &process->edits, p->request->extra);
}

static void add_processes(struct planner *p)
{
    struct plan *plan = p->plan;
    plan->count = plan->hosts.count * (size_t)p->per_host;
    plan->processes = arena_array(p->arena, plan->count, sizeof *plan->processes);
    struct env stale = stale_variables(p);
    int host = 0;
    for (size_t slice = 0; slice < p->slice_count; slice++) {
        if (p->request->device == DEVICE_TPU) {
            p->description = tpu_env_describe_slice(p->arena, &p->slices[slice]);
            p->addresses = tpu_env_process_addresses(p->arena, &p->slices[slice]);
        }
        for (size_t worker = 0; worker < p->slices[slice].hosts.count; worker++, host++) {
            for (int local_rank = 0; local_rank < p->per_host; local_rank++)
                add_process(p, slice, host, local_rank, stale);
        }
    }
}

int plan_job(struct arena *arena, const struct slice *slices, size_t slice_count,
             const struct request *request, struct plan *plan, struct error *err)
{
    *plan = (struct plan){.runs_python = request->kind != PROGRAM_EXECUTABLE};
    for (size_t i = 0; i < slice_count; i++)
        strings_extend(arena, &plan->hosts, slices[i].hosts);
    if (slice_count == 0 || plan->hosts.count == 0)
        return error_set(err, "the job has no hosts");
    struct planner p = {.arena = arena,
                        .slices = slices,
                        .slice_count = slice_count,
                        .request = request,
                        .plan = plan,
                        .framework = traits_framework(&request->traits)};

    const char *layout = NULL;
    if ((request->device == DEVICE_TPU ? lay_out_tpu(&p, &layout, err) : lay_out_cpu(&p, err)) < 0)
        return -1;
    p.argv = worker_argv(&p);
    add_processes(&p);
    plan->summary =
        arena_printf(arena, "%zu process%s%s%s", plan->count, plan->count == 1 ? "" : "es",
                     layout ? ", " : "", layout ? layout : "");
    return 0;
}

struct plan plan_command(struct arena *arena, struct strings hosts, struct strings argv,
                         struct env edits)
{
    struct plan plan = {.hosts = hosts, .count = hosts.count, .summary = "one process per host"};
    plan.processes = arena_array(arena, plan.count, sizeof *plan.processes);
    for (size_t i = 0; i < plan.count; i++) {
        plan.processes[i] = (struct planned_process){.host = (int)i, .argv = argv};
        env_apply(arena, &plan.processes[i].edits, edits);
    }
    return plan;
}

void plan_set_restart_count(struct arena *arena, struct plan *plan, int count)
{
    for (size_t i = 0; i < plan->count; i++)
        env_set_int(arena, &plan->processes[i].edits, "TORCHELASTIC_RESTART_COUNT", count);
}

void plan_keep_hosts(struct plan *plan, const bool *is_kept)
{
    size_t kept = 0;
    for (size_t i = 0; i < plan->count; i++) {
        if (is_kept[plan->processes[i].host])
            plan->processes[kept++] = plan->processes[i];
    }
    plan->count = kept;
}
