#include "plan/surprise.h"

#include "base/text.h"

/* A script that wants both kinds of process is left with the one that it began with. */
enum { MAX_REVISIONS = 2 };

enum { TURNED_TO_JAX, SPAWN, GPU_SPAWN, SPMD, OPENED_XLA, ACCELERATE };

static const struct surprise SURPRISES[] = {
    [TURNED_TO_JAX] = {"jax", "turned to JAX for the TPU", "host"},
    [SPAWN] = {"spawn", "called xmp.spawn", "host"},
    [GPU_SPAWN] = {"gpu_spawn", "started a process for each GPU", "host"},
    [SPMD] = {"spmd", "turned SPMD on", "host"},
    [OPENED_XLA] = {"torch_xla", "opened the TPU with torch_xla, and neither spawned nor used SPMD",
                    "chip"},
    [ACCELERATE] = {"accelerate", "started Accelerate, and neither spawned nor used SPMD", "chip"},
};

const struct surprise *surprise_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(SURPRISES); i++) {
        if (text_equal(SURPRISES[i].name, name))
            return &SURPRISES[i];
    }
    return NULL;
}

const char *surprises_for(const struct planner *p)
{
    const struct request *request = p->request;
    const struct traits *traits = &request->traits;
    if (!request->is_checked || request->device != DEVICE_TPU || !p->plan->runs_python ||
        request->model != MODEL_AUTO || request->shard.is_wanted ||
        request->revisions >= MAX_REVISIONS)
        return NULL;
    if (p->spec->map_cuda)
        return p->model == MODEL_CHIP ? "gpu_spawn" : NULL;
    if (!p->framework->may_be_mistaken)
        return NULL;
    if (p->model == MODEL_CHIP)
        return traits->is_surely_torch ? "spawn,spmd" : "spawn,spmd,jax";
    if (traits->is_surely_per_host)
        return NULL;
    if (p->framework == &JAX)
        return "spawn,torch_xla";
    /* use_spmd() may still follow a look at the devices, but hardly the start of Accelerate. */
    if (traits->uses_spmd)
        return "accelerate";
    return traits->spawns ? "torch_xla" : NULL;
}

struct traits surprise_traits(const struct surprise *surprise, const char *where)
{
    if (surprise == &SURPRISES[TURNED_TO_JAX])
        return (struct traits){.frameworks = framework_bit(&JAX)};
    if (surprise == &SURPRISES[GPU_SPAWN])
        return (struct traits){.imports_torch = true, .spawns_for_gpus = where};
    return (struct traits){.frameworks = framework_bit(&TORCH_XLA),
                           .imports_torch = true,
                           .spawns = surprise == &SURPRISES[SPAWN] ? where : NULL,
                           .uses_spmd = surprise == &SURPRISES[SPMD] ? where : NULL,
                           .is_surely_per_host = text_equal(surprise->model, "host")};
}
