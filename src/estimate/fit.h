/* Whether a model can be trained on a slice, and by which plan. Nothing here does any I/O. */
#pragma once

#include "estimate/model/model.h"
#include "estimate/workload.h"
#include "plan/sharding.h"
#include "topology/shape.h"

/* A fit is tight above this share of HBM, since a compiler's own needs are not counted. */
enum { TIGHT_PERCENT = 85 };

struct hardware {
    int devices;
    double hbm;         /* usable, on each device; 0 if there is no slice */
    int host_devices;   /* on one host */
    int host_processes; /* of an ordinary launch */
    double host_ram;    /* 0 if unknown */
};

struct scenario {
    const struct model *model;
    struct workload work;
    struct hardware hardware;
    bool is_torch_tpu; /* with DDP or FSDP2, and a process for each device; otherwise torch_xla */
};

struct memory_plan {
    enum sharding sharding;
    bool checkpoints;
};

/* In order of simplicity. Checkpointing comes last, because it repeats the forward pass. */
enum { MEMORY_PLAN_COUNT = 2 * SHARDING_COUNT };
struct memory_plan memory_plan_at(int index);

enum verdict {
    VERDICT_UNKNOWN,
    VERDICT_TOO_LARGE, /* whatever the compiler does */
    VERDICT_UNLIKELY,
    VERDICT_LIKELY,
    VERDICT_TIGHT, /* it fits even with nothing computed again, but barely */
    VERDICT_FITS,
};

/* Bytes on each device, as they are likely to be. */
struct footprint {
    struct memory_plan plan;
    double weights;
    double gradients;
    double optimizer;
    double activations;
    double gathered; /* whole weights and gradients, while FSDP works on them */
    double working;  /* a layer that is computed again, or the gradient of the logits */
    double copies;   /* of gradients to accumulate or average, and of weights in bf16 */
    double total;
    double low;  /* what no compiler could avoid */
    double high; /* with nothing computed again that the plan does not ask for */
    enum verdict verdict;
};

struct hardware hardware_of_shape(const struct shape *shape);

struct footprint fit_measure(const struct scenario *scenario, struct memory_plan plan);

static inline bool footprint_fits(const struct footprint *footprint)
{
    return footprint->verdict >= VERDICT_LIKELY;
}

static inline bool footprint_is_tight(const struct footprint *footprint)
{
    return footprint_fits(footprint) && footprint->verdict != VERDICT_FITS;
}

static inline double footprint_state(const struct footprint *footprint)
{
    return footprint->weights + footprint->gradients + footprint->optimizer;
}

static inline double footprint_transient(const struct footprint *footprint)
{
    return footprint->gathered + footprint->working + footprint->copies;
}

/* The simplest plan with room to spare; failing that, the one that needs least, fit or not. */
struct footprint fit_choose(const struct scenario *scenario, bool must_checkpoint);

/* The largest batch whose verdict is at least `least`; 0 if none, or if activations are unknown. */
int fit_largest_batch(const struct scenario *scenario, struct memory_plan plan, enum verdict least);

/* The smallest slice of a generation on which some plan fits.
 * `hbm` stands in for the generation's unless it is 0. */
bool fit_smallest_slice(const struct scenario *scenario, const struct generation *generation,
                        double hbm, struct shape *shape);

/* The parameters of a model's LoRA adapters, whether it has them or is to get them; or 0. */
double fit_adapter_parameters(const struct scenario *scenario);

/* The sequence length to assume when none is given. */
int fit_usual_length(const struct model *model);

/* The RAM that one loaded copy of the model takes on a host. */
double fit_host_copy(const struct scenario *scenario);

/* Whether the plan needs no flag. */
bool memory_plan_is_ordinary(struct memory_plan plan);

/* One for each device, except that under --shard torch_xla loads one for the host. */
int fit_host_copies(const struct scenario *scenario, struct memory_plan plan);
