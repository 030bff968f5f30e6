#include "estimate/model/blueprint.h"

/* Counts are doubles, which cannot overflow and are exact well past MODEL_MAX_PARAMETERS. */
struct tally {
    double total;
    double largest;       /* of the modules that are never split */
    double largest_layer; /* of the repeated ones */
};

static double matrix(int64_t rows, int64_t columns)
{
    return (double)rows * (double)columns;
}

static double linear(int64_t inputs, int64_t outputs, bool has_bias)
{
    return matrix(inputs + has_bias, outputs);
}

static double rms_norm(int64_t size)
{
    return (double)size;
}

static double layer_norm(int64_t size)
{
    return matrix(2, size);
}

static void add(struct tally *tally, double module)
{
    tally->total += module;
    if (module > tally->largest)
        tally->largest = module;
}

static void add_layers(struct tally *tally, int64_t count, double layer)
{
    if (count == 0)
        return;
    add(tally, layer);
    tally->total += (double)(count - 1) * layer;
    if (layer > tally->largest_layer)
        tally->largest_layer = layer;
}

static double attention(const struct blueprint *print)
{
    const struct model_shape *shape = &print->shape;
    int64_t queries = shape->heads * shape->head_size;
    return linear(shape->hidden, queries, print->has_qkv_bias) +
           2 * linear(shape->hidden, shape->kv_heads * shape->head_size, print->has_qkv_bias) +
           linear(queries, shape->hidden, print->has_output_bias);
}

static double feed_forward(const struct blueprint *print, int64_t width)
{
    int64_t hidden = print->shape.hidden;
    return (print->shape.is_gated ? 2 : 1) * linear(hidden, width, print->has_mlp_bias) +
           linear(width, hidden, print->has_mlp_bias);
}

static double experts(const struct blueprint *print)
{
    const struct model_shape *shape = &print->shape;
    double router = matrix(shape->hidden, shape->experts);
    double shared =
        feed_forward(print, shape->shared_expert_intermediate) + matrix(shape->hidden, 1);
    return router + (double)shape->experts * feed_forward(print, shape->expert_intermediate) +
           (print->has_shared_expert ? shared : 0);
}

/* A layer of GPT-2 or BERT. */
static double classic_layer(const struct blueprint *print)
{
    double norm = layer_norm(print->shape.hidden);
    return (print->has_cross_attention ? 2 : 1) * (attention(print) + norm) +
           feed_forward(print, print->shape.intermediate) + norm;
}

static void add_gpt2(struct tally *tally, const struct blueprint *print)
{
    const struct model_shape *shape = &print->shape;
    add(tally, matrix(shape->vocabulary, shape->hidden));
    add(tally, matrix(shape->max_positions, shape->hidden));
    add_layers(tally, shape->decoder_layers, classic_layer(print));
    add(tally, layer_norm(shape->hidden));
    if (print->task == TASK_DOUBLE_HEADS)
        add(tally, linear(shape->hidden, print->summary_size, true));
}

static void add_bert(struct tally *tally, const struct blueprint *print)
{
    const struct model_shape *shape = &print->shape;
    int64_t hidden = shape->hidden;
    int64_t rows = shape->vocabulary + shape->max_positions + print->token_types;
    add(tally, matrix(rows, hidden) + layer_norm(hidden));
    add_layers(tally, shape->encoder_layers, classic_layer(print));

    enum task task = print->task;
    if (task != TASK_LANGUAGE && task != TASK_TOKENS && task != TASK_ANSWERS)
        add(tally, linear(hidden, hidden, true)); /* the pooler */
    if (task == TASK_PRETRAINING)
        add(tally, linear(hidden, 2, true));
    if (task == TASK_LANGUAGE || task == TASK_PRETRAINING) {
        add(tally, linear(hidden, hidden, true) + layer_norm(hidden));
        add(tally, matrix(1, shape->vocabulary)); /* a bias; an untied head has a second one */
    }
}

static void add_t5_stack(struct tally *tally, const struct blueprint *print, int64_t layers,
                         int attentions)
{
    const struct model_shape *shape = &print->shape;
    if (layers == 0)
        return;
    double norm = rms_norm(shape->hidden);
    double layer =
        attentions * (attention(print) + norm) + feed_forward(print, shape->intermediate) + norm;
    add_layers(tally, 1, layer + matrix(print->position_buckets, shape->heads));
    add_layers(tally, layers - 1, layer);
    add(tally, norm);
}

static void add_t5(struct tally *tally, const struct blueprint *print)
{
    const struct model_shape *shape = &print->shape;
    add(tally, matrix(shape->vocabulary, shape->hidden));
    add_t5_stack(tally, print, shape->encoder_layers, 1);
    add_t5_stack(tally, print, shape->decoder_layers, 2);
    if (print->task == TASK_SEQUENCES)
        add(tally, linear(shape->hidden, shape->hidden, true));
}

static void add_llama_like(struct tally *tally, const struct blueprint *print)
{
    const struct model_shape *shape = &print->shape;
    enum model_family family = print->family;
    bool norms_outputs = family == FAMILY_GEMMA2 || family == FAMILY_GEMMA3;
    bool norms_heads =
        family == FAMILY_QWEN3 || family == FAMILY_QWEN3_MOE || family == FAMILY_GEMMA3;
    double common = attention(print) + (norms_outputs ? 4 : 2) * rms_norm(shape->hidden) +
                    (norms_heads ? 2 : 0) * rms_norm(shape->head_size);
    add(tally, matrix(shape->vocabulary, shape->hidden));
    add_layers(tally, shape->decoder_layers - shape->expert_layers,
               common + feed_forward(print, shape->intermediate));
    add_layers(tally, shape->expert_layers, common + experts(print));
    add(tally, rms_norm(shape->hidden));
}

static void add_vision(struct tally *tally, const struct vision_tower *tower, int64_t text_hidden)
{
    int64_t hidden = tower->hidden;
    int64_t side = tower->image_size / tower->patch_size;
    double patch = matrix(tower->patch_size, tower->patch_size) * (double)tower->channels;
    double norm = layer_norm(hidden);
    double block = 4 * linear(hidden, hidden, true) + linear(hidden, tower->intermediate, true) +
                   linear(tower->intermediate, hidden, true) + norm;
    add(tally, (patch + 1 + matrix(side, side)) * (double)hidden);
    add_layers(tally, tower->layers, block + norm);
    add(tally, norm);
    if (tower->has_pooling_head)
        add(tally, block + matrix(1, hidden));
    tally->total += matrix(hidden, text_hidden) + rms_norm(hidden);
}

static enum model_head head_of(enum task task)
{
    static const enum model_head HEADS[] = {
        [TASK_BARE] = HEAD_NONE,
        [TASK_ENCODER] = HEAD_NONE,
        [TASK_LANGUAGE] = HEAD_LANGUAGE,
        [TASK_PRETRAINING] = HEAD_LANGUAGE,
        [TASK_DOUBLE_HEADS] = HEAD_LANGUAGE,
        [TASK_NEXT_SENTENCE] = HEAD_SEQUENCE,
        [TASK_SEQUENCES] = HEAD_SEQUENCE,
        [TASK_CHOICES] = HEAD_SEQUENCE,
        [TASK_TOKENS] = HEAD_TOKEN,
        [TASK_ANSWERS] = HEAD_TOKEN,
    };
    return HEADS[task];
}

static void add_head(struct tally *tally, const struct blueprint *print)
{
    const struct model_shape *shape = &print->shape;
    enum model_head head = head_of(print->task);
    bool has_bias = print->family == FAMILY_BERT || print->family == FAMILY_T5 ||
                    print->task == TASK_ANSWERS ||
                    (print->task == TASK_TOKENS && print->has_token_head_bias);
    if (head == HEAD_LANGUAGE && !shape->is_tied)
        add(tally, linear(shape->hidden, shape->vocabulary, print->family == FAMILY_BERT));
    if (head == HEAD_SEQUENCE || head == HEAD_TOKEN)
        add(tally, linear(shape->hidden, shape->labels, has_bias));
}

int blueprint_count(const struct blueprint *blueprint, struct model *model, struct error *err)
{
    struct tally tally = {0};
    if (blueprint->family == FAMILY_GPT2)
        add_gpt2(&tally, blueprint);
    else if (blueprint->family == FAMILY_BERT)
        add_bert(&tally, blueprint);
    else if (blueprint->family == FAMILY_T5)
        add_t5(&tally, blueprint);
    else
        add_llama_like(&tally, blueprint);
    if (blueprint->vision.layers)
        add_vision(&tally, &blueprint->vision, blueprint->shape.hidden);
    add_head(&tally, blueprint);

    if (tally.total > (double)MODEL_MAX_PARAMETERS) {
        error_usage(err, "its sizes make %.1e parameters, over the limit of %.0e", tally.total,
                    (double)MODEL_MAX_PARAMETERS);
        return error_hint(err, "check the sizes in the config");
    }
    model->family = blueprint->family;
    model->head = head_of(blueprint->task);
    model->shape = blueprint->shape;
    model->parameters = (int64_t)tally.total;
    model->largest_layer = (int64_t)tally.largest;
    model->layer_parameters = (int64_t)tally.largest_layer;
    return 0;
}
