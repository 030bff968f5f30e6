/* How many processes a TPU host gets, and how each starts its script. */
#include "plan/planner.h"

#include "base/text.h"

static const char *choose_model(struct planner *p)
{
    const struct traits *traits = &p->request->traits;
    struct shard_request shard = p->request->shard;
    if (shard.is_wanted) {
        p->model = shard.uses_spmd ? MODEL_HOST : MODEL_CHIP;
        return arena_printf(p->arena, "for %s--shard %s", shard.uses_spmd ? "" : "TorchTPU and ",
                            sharding_name(shard.sharding));
    }
    p->model = p->request->model;
    if (p->model != MODEL_AUTO)
        return "as --process-model asks";

    p->model = MODEL_HOST;
    if (traits->spawns)
        return arena_printf(p->arena, "since the script starts its own (%s)", traits->spawns);
    if (traits->uses_spmd)
        return arena_printf(p->arena, "for SPMD (%s)", traits->uses_spmd);
    bool is_spmd = false;
    const char *spmd = env_get(p->spec->variables, "XLA_USE_SPMD");
    spmd = spmd ? spmd : env_get(p->request->forwarded, "XLA_USE_SPMD");
    spmd = spmd ? spmd : env_get(p->request->inherited, "XLA_USE_SPMD");
    if (spmd && text_to_bool(spmd, &is_spmd) && is_spmd)
        return "for SPMD (XLA_USE_SPMD is set)";
    p->model = p->framework->model;
    return p->framework->reason;
}

static const char *describe_model(const struct planner *p, const char *reason)
{
    const struct generation *generation = p->slices[0].shape.generation;
    const char *unit = generation->nodes_per_chip > 1 ? "core" : "chip";
    bool has_threads =
        p->model == MODEL_CHIP && p->plan->runs_python && p->framework->has_device_threads &&
        generation_devices_per_node(generation) > 1 && !p->slices[0].part.is_one_device;
    return arena_printf(p->arena, "one per %s%s%s%s", p->model == MODEL_HOST ? "host" : unit,
                        has_threads ? " with two device threads" : "", reason ? ", " : "",
                        reason ? reason : "");
}

const char *planner_choose_model(struct planner *p)
{
    return describe_model(p, choose_model(p));
}

struct strings planner_task_argv(const struct planner *p)
{
    const struct request *request = p->request;
    if (!p->plan->runs_python)
        return request->command;
    const char *role = request->device != DEVICE_TPU     ? "plain"
                       : p->model != MODEL_CHIP          ? "host"
                       : p->slices[0].part.is_one_device ? "device"
                                                         : "chip";
    struct strings argv = {0};
    strings_extend(p->arena, &argv,
                   STRINGS(request->python, request->boot, "task", role, p->framework->name,
                           p->spec->main_training_function,
                           request->kind == PROGRAM_MODULE ? "module" : "script"));
    strings_extend(p->arena, &argv, request->command);
    return argv;
}
