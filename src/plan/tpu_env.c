#include "plan/tpu_env.h"

#include "topology/variables.h"

enum { MEGASCALE_FIRST_PORT = 8080 };

static const char *bounds_value(struct arena *arena, struct bounds bounds)
{
    return arena_strdup(arena, bounds_format(bounds).text);
}

struct env tpu_env_describe_slice(struct arena *arena, const struct slice *slice)
{
    struct env env = {0};
    const struct shape *shape = &slice->shape;
    env_set(arena, &env, "TPU_SKIP_MDS_QUERY", "1");
    env_set(arena, &env, "TPU_ACCELERATOR_TYPE", arena_strdup(arena, shape_type(shape).text));
    env_set(arena, &env, "TPU_HOST_BOUNDS", bounds_value(arena, shape->hosts));
    env_set(arena, &env, "TPU_CHIPS_PER_HOST_BOUNDS", bounds_value(arena, shape->chips_per_host));
    env_set(arena, &env, "TPU_WORKER_HOSTNAMES", strings_join(arena, slice->hosts, ","));
    env_set(arena, &env, "TPU_TOPOLOGY", arena_strdup(arena, shape_topology(shape).text));
    if (shape_wrap(shape))
        env_set(arena, &env, "TPU_TOPOLOGY_WRAP", shape_wrap(shape));
    env_set(arena, &env, "TPU_TOPOLOGY_ALT", "false");
    env_apply(arena, &env, slice->runtime_env);
    return env;
}

const char *tpu_env_process_addresses(struct arena *arena, const struct slice *slice)
{
    SCOPED_BUF addresses = {0};
    for (size_t worker = 0; worker < slice->hosts.count; worker++) {
        const char *host = slice->hosts.count == 1 ? "localhost" : slice->hosts.items[worker];
        for (int rank = 0; rank < shape_nodes_per_host(&slice->shape); rank++)
            buf_printf(&addresses, "%s%s:%d", addresses.size ? "," : "", host,
                       TORCH_XLA_FIRST_PORT + rank);
    }
    return arena_copy_buf(arena, &addresses);
}

void tpu_env_place_process(struct arena *arena, struct env *env, const struct slice *slice,
                           const char *addresses, int worker, int local_rank)
{
    const struct shape *shape = &slice->shape;
    int per_host = shape_nodes_per_host(shape);
    struct bounds processes = shape_chip_grid(shape);
    processes.at[AXIS_CORE] = shape->generation->nodes_per_chip;

    env_set_int(arena, env, "PJRT_LOCAL_PROCESS_RANK", local_rank);
    env_set_int(arena, env, "PJRT_LOCAL_PROCESS_COUNT", per_host);
    env_set_int(arena, env, "TPU_VISIBLE_CHIPS", local_rank);
    env_set(arena, env, "TPU_CHIPS_PER_PROCESS_BOUNDS", "1,1,1");
    env_set(arena, env, "TPU_PROCESS_BOUNDS", bounds_value(arena, processes));
    env_set(arena, env, "TPU_PROCESS_ADDRESSES", addresses);
    env_set_int(arena, env, "TPU_PROCESS_PORT", TORCH_XLA_FIRST_PORT + local_rank);
    env_set_int(arena, env, "CLOUD_TPU_TASK_ID", (long)worker * per_host + local_rank);
}

void tpu_env_join_slices(struct arena *arena, struct env *env, const struct slice *slices,
                         size_t slice_count, size_t slice, int local_rank)
{
    env_set_int(arena, env, "MEGASCALE_NUM_SLICES", (long)slice_count);
    env_set_int(arena, env, "MEGASCALE_SLICE_ID", (long)slice);
    env_set_int(arena, env, "MEGASCALE_PORT", MEGASCALE_FIRST_PORT + local_rank);
    env_set(arena, env, "MEGASCALE_COORDINATOR_ADDRESS",
            arena_printf(arena, "%s:%d", slices[0].hosts.items[0], MEGASCALE_FIRST_PORT));
}
