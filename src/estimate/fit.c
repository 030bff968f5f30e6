#include "estimate/fit.h"

#include "estimate/activations.h"

#include <math.h>

struct memory_plan memory_plan_at(int index)
{
    return (struct memory_plan){.sharding = (enum sharding)(index % SHARDING_COUNT),
                                .checkpoints = index >= SHARDING_COUNT};
}

bool memory_plan_is_ordinary(struct memory_plan plan)
{
    return plan.sharding == SHARDING_REPLICATED && !plan.checkpoints;
}

struct hardware hardware_of_shape(const struct shape *shape)
{
    int host_chips = shape_chips(shape) / shape_hosts(shape);
    return (struct hardware){.devices = shape_devices(shape),
                             .hbm = (double)generation_usable_hbm(shape->generation),
                             .host_devices = shape_devices(shape) / shape_hosts(shape),
                             .host_processes = shape_nodes_per_host(shape),
                             .host_ram =
                                 (double)generation_host_ram(shape->generation, host_chips)};
}

double fit_adapter_parameters(const struct scenario *scenario)
{
    const struct model_shape *s = &scenario->model->shape;
    if (!scenario->work.lora_rank)
        return (double)scenario->model->adapter_parameters;
    /* Each linear layer gets two matrices, as long as its inputs and as its outputs. */
    double hidden = (double)s->hidden;
    double attention = 4 * hidden + 2 * (double)(s->heads + s->kv_heads) * (double)s->head_size;
    double feed_forward = (s->is_gated ? 3 : 2) * (hidden + (double)s->intermediate);
    double layers = (double)(s->encoder_layers + s->decoder_layers);
    double crossing = s->encoder_layers ? (double)s->decoder_layers : 0;
    return scenario->work.lora_rank * ((layers + crossing) * attention + layers * feed_forward);
}

static double optimizer_elements(const struct scenario *s, double trained)
{
    const struct model *model = s->model;
    if (!s->work.optimizer->is_factored)
        return trained * s->work.optimizer->states;
    /* A row and a column of a matrix that is at least `hidden` each way. */
    return model->shape.hidden ? ceil(2 * trained / (double)model->shape.hidden) : 0;
}

/* A tensor is cut along one side, so there can be more devices than pieces. */
static double share(const struct scenario *s, double bytes)
{
    double hidden = (double)s->model->shape.hidden;
    return ceil(bytes / (hidden > 0 ? fmin(s->hardware.devices, hidden) : s->hardware.devices));
}

static double embedding_parameters(const struct model *model)
{
    return (double)model->shape.vocabulary * (double)model->shape.hidden;
}

static double largest_module(const struct model *model)
{
    int64_t layer = model->layer_parameters ? model->layer_parameters : model->largest_layer;
    return fmin(fmax((double)layer, embedding_parameters(model)), (double)model->parameters);
}

static void spread_with_spmd(const struct scenario *s, struct footprint *f)
{
    double element = precision_weight_bytes(s->work.precision);
    if (f->plan.sharding != SHARDING_REPLICATED)
        f->optimizer = share(s, f->optimizer);
    if (f->plan.sharding == SHARDING_FSDP && s->hardware.devices > 1) {
        f->weights = share(s, f->weights);
        f->gradients = share(s, f->gradients);
        f->gathered = largest_module(s->model) * element * (s->work.is_frozen ? 1 : 2);
    }
    /* A linear layer's gradient is a transposed view, and torch_xla keeps both it and its base.
     * Under --shard, a hook lets go of the base. Under autocast, the gradient is a cast of it. */
    bool is_mixed = s->work.precision == PRECISION_MIXED;
    if (s->work.accumulates && memory_plan_is_ordinary(f->plan) && !is_mixed)
        f->copies = f->gradients;
    /* Autocast makes a bf16 copy of each weight, which the backward pass needs. */
    if (is_mixed) {
        bool holds_one_layer = f->plan.checkpoints || s->work.has_no_backward;
        f->copies += holds_one_layer ? largest_module(s->model) * 2 : f->weights / 2;
    }
}

static void replicate_with_ddp(const struct scenario *s, struct footprint *f)
{
    if (s->hardware.devices > 1)
        f->copies = f->gradients; /* its buckets */
    /* Autocast keeps its bf16 copy of each weight until the forward pass ends. */
    if (s->work.precision == PRECISION_MIXED)
        f->copies += f->weights / 2;
}

/* What lies outside the layers is whole throughout a step, as are its gradients. So is the layer
 * at work, the next one, and a buffer for gathering or scattering each. */
static void spread_with_fsdp2(const struct scenario *s, struct footprint *f)
{
    const struct model *model = s->model;
    double element = precision_weight_bytes(s->work.precision);
    double all = (double)model->parameters;
    double layer =
        (double)(model->layer_parameters ? model->layer_parameters : model->largest_layer);
    double layers = (double)(model->shape.encoder_layers + model->shape.decoder_layers);
    double outside = fmax(layers > 0 ? all - layer * layers : 0, embedding_parameters(model));
    bool keeps_layers = f->plan.sharding == SHARDING_OPTIMIZER;
    double whole_layers = keeps_layers ? all - outside + layer : 3 * layer;
    f->gathered = outside * element + whole_layers * precision_activation_bytes(s->work.precision);
    if (!s->work.is_frozen)
        f->gathered += (outside + 2 * layer) * element;
    f->weights = share(s, f->weights);
    f->gradients = share(s, f->gradients);
    f->optimizer = share(s, f->optimizer);
    /* Once those are gone, Adam's step may hold a root of each of its second moments. */
    f->gathered = fmax(f->gathered, f->gradients);
}

static void add_state(const struct scenario *s, struct footprint *f)
{
    double element = precision_weight_bytes(s->work.precision);
    f->weights = (double)s->model->parameters * element;
    if (!s->work.is_frozen) {
        f->gradients = f->weights;
        f->optimizer = optimizer_elements(s, (double)s->model->parameters) * element;
    }
    /* PEFT keeps adapters in fp32, whatever the model's own type. */
    double adapters = fit_adapter_parameters(s);
    double adapter_element = precision_upcast_bytes(s->work.precision);
    f->weights += adapters * adapter_element;
    if (!s->work.has_no_backward) {
        f->gradients += adapters * adapter_element;
        f->optimizer += optimizer_elements(s, adapters) * adapter_element;
    }
    if (!s->is_torch_tpu)
        spread_with_spmd(s, f);
    else if (f->plan.sharding == SHARDING_REPLICATED || s->hardware.devices == 1)
        replicate_with_ddp(s, f);
    else
        spread_with_fsdp2(s, f);
}

static struct footprint with_activations(const struct scenario *s, struct footprint f,
                                         enum keeping keeping)
{
    struct activations a = activations_estimate(s->model, &s->work, keeping);
    if (!s->work.has_no_backward)
        f.activations = ceil(f.plan.checkpoints ? a.checkpointed : a.saved);
    bool holds_one_layer = f.plan.checkpoints || s->work.has_no_backward;
    f.working = ceil(fmax(holds_one_layer ? a.layer : 0, a.logits));
    f.total = footprint_state(&f) + f.activations + footprint_transient(&f);
    return f;
}

/* A compiler that is short of memory recomputes whole layers, and frees activations as gradients
 * appear. TorchTPU's eager mode keeps what autograd saves, though its attention may be a kernel. */
static double least_bytes(struct scenario s, struct footprint f)
{
    s.work.has_attention_kernel = true;
    struct activations a =
        activations_estimate(s.model, &s.work, s.is_torch_tpu ? KEEP_EVERYTHING : KEEP_PRODUCTS);
    double kept = s.is_torch_tpu && !f.plan.checkpoints ? a.saved : a.checkpointed;
    return f.weights + f.optimizer + fmax(f.gradients, s.work.has_no_backward ? 0 : ceil(kept));
}

static enum verdict judge(const struct footprint *f, double hbm)
{
    if (hbm <= 0)
        return VERDICT_UNKNOWN;
    if (f->total > hbm)
        return f->low > hbm ? VERDICT_TOO_LARGE : VERDICT_UNLIKELY;
    if (f->high > hbm)
        return VERDICT_LIKELY;
    return f->high * 100 > hbm * TIGHT_PERCENT ? VERDICT_TIGHT : VERDICT_FITS;
}

struct footprint fit_measure(const struct scenario *scenario, struct memory_plan plan)
{
    struct scenario s = *scenario;
    s.work.is_frozen |= fit_adapter_parameters(&s) > 0;
    struct footprint state = {.plan = plan};
    add_state(&s, &state);
    struct footprint most = with_activations(&s, state, KEEP_EVERYTHING);
    struct footprint f = s.is_torch_tpu ? most : with_activations(&s, state, KEEP_PRODUCTS);
    f.low = least_bytes(s, state);
    f.high = fmax(most.total, f.total);
    f.verdict = judge(&f, s.hardware.hbm);
    return f;
}

struct footprint fit_choose(const struct scenario *scenario, bool must_checkpoint)
{
    struct footprint least = {.total = INFINITY};
    for (int i = must_checkpoint ? SHARDING_COUNT : 0; i < MEMORY_PLAN_COUNT; i++) {
        struct footprint each = fit_measure(scenario, memory_plan_at(i));
        if (each.verdict == VERDICT_FITS)
            return each;
        if (each.total < least.total)
            least = each;
    }
    return least;
}

int fit_largest_batch(const struct scenario *scenario, struct memory_plan plan, enum verdict least)
{
    if (!activations_are_known(scenario->model))
        return 0;
    struct scenario trial = *scenario;
    int low = 0;
    for (int high = MAX_BATCH; low < high;) {
        trial.work.batch = (low + high + 1) / 2;
        if (fit_measure(&trial, plan).verdict >= least)
            low = trial.work.batch;
        else
            high = trial.work.batch - 1;
    }
    return low;
}

bool fit_smallest_slice(const struct scenario *scenario, const struct generation *generation,
                        double hbm, struct shape *shape)
{
    struct scenario trial = *scenario;
    for (int chips = generation->min_chips; chips <= generation->max_chips; chips++) {
        struct shape each;
        if (!shape_for_chips(generation, chips, &each))
            continue;
        trial.hardware = hardware_of_shape(&each);
        trial.hardware.hbm = hbm > 0 ? hbm : trial.hardware.hbm;
        struct footprint best = fit_choose(&trial, false);
        if (footprint_fits(&best)) {
            *shape = each;
            return true;
        }
    }
    return false;
}

int fit_usual_length(const struct model *model)
{
    enum { USUAL_LENGTH = 512 };
    if (model->shape.patches)
        return (int)fmin((double)model->shape.patches, MAX_SEQUENCE_LENGTH);
    int64_t most = model->shape.max_positions;
    return most > 0 && most < USUAL_LENGTH ? (int)most : USUAL_LENGTH;
}

double fit_host_copy(const struct scenario *scenario)
{
    /* XLA_USE_BF16 narrows a tensor only on its way to the device. */
    bool is_narrow = scenario->work.precision == PRECISION_BF16_WEIGHTS;
    return (double)scenario->model->parameters * (is_narrow ? 2 : 4);
}

int fit_host_copies(const struct scenario *scenario, struct memory_plan plan)
{
    bool is_per_device = scenario->is_torch_tpu || memory_plan_is_ordinary(plan);
    return is_per_device ? scenario->hardware.host_devices : 1;
}
