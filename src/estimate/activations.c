/* Each function adds up, for one token, the tensors that autograd keeps. A tensor that one
 * operation makes and the next saves is counted once. */
#include "estimate/activations.h"

#include "base/text.h"

#include <math.h>

enum { INDEX_BYTES = 8 };

struct pass {
    enum model_family family;
    const struct model_shape *shape;
    double value;  /* the bytes of an element */
    double upcast; /* and of one computed in fp32 */
    double stream; /* and of one between layers, which autocast leaves in the weights' type */
    double length;
    double scores; /* that each head stores for a token */
    bool keeps_only_products;
    double hidden;
    double heads;
    double head_size;
};

static bool is_gemma(const struct pass *p)
{
    return p->family == FAMILY_GEMMA || p->family == FAMILY_GEMMA2 || p->family == FAMILY_GEMMA3;
}

static bool has_layer_norm(const struct pass *p)
{
    return p->family == FAMILY_GPT2 || p->family == FAMILY_BERT;
}

/* Under autocast, each linear layer keeps a narrow copy of its input, even of a shared one. */
static double further_casts(const struct pass *p, int count)
{
    return p->stream > p->value ? count * p->hidden * p->value : 0;
}

static double dropout_mask(const struct pass *p, double rate, double width)
{
    return rate > 0 ? width * p->value : 0;
}

/* Without its output. */
static double norm(const struct pass *p, double width)
{
    if (has_layer_norm(p))
        return (width + 2) * p->stream;
    double normalized = is_gemma(p) ? p->upcast : p->stream;
    double input = p->upcast + (p->family == FAMILY_T5 && p->stream < p->upcast ? p->stream : 0);
    return width * (input + normalized) + p->upcast;
}

/* The norm, the input and the dropout that go with attention or a feed-forward part. */
static double residual(const struct pass *p)
{
    if (p->keeps_only_products)
        return p->hidden * p->stream;
    bool norms_output = p->family == FAMILY_GEMMA2 || p->family == FAMILY_GEMMA3;
    return norm(p, p->hidden) * (norms_output ? 2 : 1) + p->hidden * p->value +
           dropout_mask(p, p->shape->hidden_dropout, p->hidden);
}

static double score(const struct pass *p)
{
    bool upcasts = !has_layer_norm(p) && p->family != FAMILY_T5;
    /* Adding a mask or a bias widens the scores to its own type. */
    double softmax = upcasts ? p->upcast : p->family == FAMILY_BERT ? p->value : p->stream;
    double capped = p->family == FAMILY_GEMMA2 ? p->value : 0;
    double mask = p->family == FAMILY_GPT2 || p->family == FAMILY_BERT ? p->value : p->stream;
    if (p->shape->attention_dropout > 0)
        return capped + softmax + mask + p->value;
    return capped + softmax + (softmax > p->value ? p->value : 0);
}

static double attention(const struct pass *p)
{
    if (p->keeps_only_products) {
        double rows = 2 * (p->heads + (double)p->shape->kv_heads) * p->head_size;
        return (rows + p->heads * p->scores) * p->value + residual(p);
    }
    /* Queries, keys, values and the result. Grouped keys and values are repeated for each head. */
    double bytes = p->heads * (4 * p->head_size * p->value + p->scores * score(p));
    if (p->family == FAMILY_QWEN3 || p->family == FAMILY_QWEN3_MOE || p->family == FAMILY_GEMMA3)
        bytes += (p->heads + (double)p->shape->kv_heads) * norm(p, p->head_size);
    return bytes + residual(p) + further_casts(p, p->family == FAMILY_GPT2 ? 0 : 2);
}

/* The tensors that an activation function saves, besides its output. Some are written in Python. */
static int activation_tensors(const char *name)
{
    static const struct {
        const char *name;
        int tensors;
    } FUNCTIONS[] = {{"relu", 0},     {"tanh", 0},          {"sigmoid", 0},     {"quick_gelu", 2},
                     {"gelu_new", 4}, {"gelu_accurate", 4}, {"gelu_python", 3}, {"gelu_fast", 7}};
    for (size_t i = 0; i < COUNT_OF(FUNCTIONS); i++) {
        if (text_equal(name, FUNCTIONS[i].name))
            return FUNCTIONS[i].tensors;
    }
    return 1;
}

static double feed_forward(const struct pass *p, int64_t width)
{
    if (p->keeps_only_products)
        return (p->shape->is_gated ? 2 : 1) * (double)width * p->value;
    int inner = activation_tensors(p->shape->activation);
    int tensors = inner + (p->shape->is_gated ? 3 : 1);
    if (p->family == FAMILY_T5 && p->shape->hidden_dropout > 0)
        tensors += inner == 0 && !p->shape->is_gated ? 2 : 1;
    return tensors * (double)width * p->value + further_casts(p, p->shape->is_gated);
}

static double experts(const struct pass *p)
{
    const struct model_shape *s = p->shape;
    struct pass grouped = *p; /* autocast leaves their grouped products alone */
    grouped.value = p->stream;
    double chosen = feed_forward(&grouped, s->expert_intermediate) + 2 * p->hidden * grouped.value +
                    4 * INDEX_BYTES;
    double shared = s->shared_expert_intermediate
                        ? feed_forward(p, s->shared_expert_intermediate) + p->hidden * p->value
                        : 0;
    return (double)s->experts_per_token * chosen + shared + (double)s->experts * p->upcast;
}

static double logits(const struct pass *p, enum model_head head)
{
    if (head == HEAD_TOKEN)
        return (double)p->shape->labels * p->value;
    if (head != HEAD_LANGUAGE)
        return 0;
    bool upcasts = p->family != FAMILY_BERT && p->family != FAMILY_T5;
    double capped = p->family == FAMILY_GEMMA2 ? p->value : 0;
    return (double)p->shape->vocabulary * ((upcasts ? p->upcast : p->stream) + capped);
}

/* The embedding, the last norm and the head, without the logits. */
static double ends(const struct pass *p, enum model_head head)
{
    double row = p->hidden * p->value;
    double stack = INDEX_BYTES + norm(p, p->hidden) + row;
    if (p->family == FAMILY_T5)
        return 2 * (stack + 2 * dropout_mask(p, p->shape->hidden_dropout, p->hidden));
    if (p->family == FAMILY_BERT) {
        double transform = head == HEAD_LANGUAGE ? norm(p, p->hidden) + 2 * row : 0;
        return stack + dropout_mask(p, p->shape->hidden_dropout, p->hidden) + transform;
    }
    return stack + dropout_mask(p, p->shape->embedding_dropout, p->hidden);
}

/* For a whole batch: the table of relative positions in the first layer of each of T5's stacks. */
static double positions(const struct pass *p)
{
    return p->family == FAMILY_T5 ? 2 * p->length * p->length * INDEX_BYTES : 0;
}

/* For a whole batch: the masks and biases that checkpointed layers take as arguments. */
static double shared_inputs(const struct pass *p, double batch)
{
    double square = p->length * p->length * p->stream;
    if (p->family == FAMILY_T5)
        return square * (3 * p->heads + batch);
    return p->family == FAMILY_GPT2 ? square * batch : 0;
}

bool activations_are_known(const struct model *model)
{
    const struct model_shape *s = &model->shape;
    return s->hidden > 0 && s->encoder_layers + s->decoder_layers > 0;
}

struct activations activations_estimate(const struct model *model, const struct workload *work,
                                        enum keeping keeping)
{
    if (!activations_are_known(model))
        return (struct activations){0};
    const struct model_shape *s = &model->shape;
    struct pass p = {.family = model->family,
                     .shape = s,
                     .value = precision_activation_bytes(work->precision),
                     .upcast = precision_upcast_bytes(work->precision),
                     .stream = precision_weight_bytes(work->precision),
                     .length = work->length,
                     .scores = work->has_attention_kernel ? 0 : work->length,
                     .keeps_only_products = keeping == KEEP_PRODUCTS,
                     .hidden = (double)s->hidden,
                     .heads = fmax((double)s->heads, 1)};
    p.head_size = s->head_size ? (double)s->head_size : p.hidden / p.heads;

    double layers = (double)(s->encoder_layers + s->decoder_layers);
    double crossing = s->encoder_layers ? (double)s->decoder_layers : 0;
    double sparse = (double)s->expert_layers;
    double dense_part = feed_forward(&p, s->intermediate ? s->intermediate : 4 * s->hidden);
    double all_layers = (layers + crossing) * attention(&p) + layers * residual(&p) +
                        (layers - sparse) * dense_part + sparse * experts(&p);
    double largest = (crossing > 0 ? 2 : 1) * attention(&p) + residual(&p) +
                     fmax(sparse < layers ? dense_part : 0, sparse > 0 ? experts(&p) : 0);

    double tokens = (double)work->batch * p.length;
    double loss = tokens * logits(&p, model->head);
    double outside = tokens * ends(&p, model->head) + loss;
    if (p.family == FAMILY_BERT) /* its token types are a view of a buffer */
        outside += (double)s->max_positions * INDEX_BYTES;
    return (struct activations){.saved = outside + tokens * all_layers + positions(&p),
                                .checkpointed = outside + tokens * layers * p.hidden * p.stream +
                                                shared_inputs(&p, work->batch),
                                .layer = tokens * largest + positions(&p) / 2,
                                .logits = loss};
}
