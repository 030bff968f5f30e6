#include "estimate/model/families.h"

#include "base/text.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

/* A 0 follows from the other sizes. */
struct defaults {
    int64_t vocabulary, hidden, intermediate, layers, heads, kv_heads, head_size, positions, window;
};

static const struct defaults LLAMA_LIKE[] = {
    [FAMILY_LLAMA] = {32000, 4096, 11008, 32, 32, 0, 0, 2048, 0},
    [FAMILY_MISTRAL] = {32000, 4096, 14336, 32, 32, 8, 0, 131072, 4096},
    [FAMILY_MIXTRAL] = {32000, 4096, 14336, 32, 32, 8, 0, 131072, 0},
    [FAMILY_QWEN2] = {151936, 4096, 22016, 32, 32, 32, 0, 32768, 4096},
    [FAMILY_QWEN2_MOE] = {151936, 2048, 5632, 24, 16, 16, 0, 32768, 4096},
    [FAMILY_QWEN3] = {151936, 4096, 22016, 32, 32, 32, 128, 32768, 4096},
    [FAMILY_QWEN3_MOE] = {151936, 2048, 6144, 24, 32, 4, 0, 32768, 4096},
    [FAMILY_GEMMA] = {256000, 3072, 24576, 28, 16, 16, 256, 8192, 0},
    [FAMILY_GEMMA2] = {256000, 2304, 9216, 26, 8, 4, 256, 8192, 4096},
    [FAMILY_GEMMA3] = {262208, 2304, 9216, 26, 8, 4, 256, 131072, 4096},
};

static int64_t size_or_null(struct config_keys keys, const char *names, int64_t fallback,
                            int64_t if_null)
{
    return keys_is_null(keys, names) ? if_null : keys_size(keys, names, fallback);
}

static int64_t split_between_heads(struct config_keys keys, const struct model_shape *shape)
{
    if (shape->hidden % shape->heads != 0)
        keys_refuse(keys, "a hidden size of %" PRId64 " cannot be split between %" PRId64 " heads",
                    shape->hidden, shape->heads);
    return shape->hidden / shape->heads;
}

static void read_llama_like(struct config_keys keys, struct blueprint *print)
{
    const struct defaults *usual = &LLAMA_LIKE[print->family];
    struct model_shape *shape = &print->shape;
    shape->vocabulary = keys_size(keys, "vocab_size", usual->vocabulary);
    shape->hidden = keys_size(keys, "hidden_size", usual->hidden);
    shape->intermediate = keys_size(keys, "intermediate_size", usual->intermediate);
    shape->decoder_layers = keys_layers(keys, "num_hidden_layers", usual->layers);
    shape->heads = keys_size(keys, "num_attention_heads", usual->heads);
    shape->kv_heads = size_or_null(keys, "num_key_value_heads",
                                   usual->kv_heads ? usual->kv_heads : shape->heads, shape->heads);
    shape->head_size = size_or_null(keys, "head_dim", usual->head_size, 0);
    if (!shape->head_size)
        shape->head_size = shape->hidden < shape->heads ? split_between_heads(keys, shape)
                                                        : shape->hidden / shape->heads;
    shape->max_positions = keys_count(keys, "max_position_embeddings", usual->positions);
    if (!keys_is_null(keys, "sliding_window"))
        shape->sliding_window = keys_count(keys, "sliding_window", usual->window);
    shape->is_gated = true;
    shape->is_tied = keys_flag(keys, "tie_word_embeddings", false);
    shape->activation = keys_text(keys, "hidden_act", "silu");
    shape->attention_dropout = keys_rate(keys, "attention_dropout", 0);
    print->has_token_head_bias = keys_flag(keys, "token_classification_bias", true);
}

static void read_attention_bias(struct config_keys keys, struct blueprint *print)
{
    print->has_qkv_bias = print->has_output_bias = keys_flag(keys, "attention_bias", false);
}

static void read_llama(struct config_keys keys, struct blueprint *print)
{
    read_llama_like(keys, print);
    read_attention_bias(keys, print);
    print->has_mlp_bias = keys_flag(keys, "mlp_bias", false);
}

static void read_mixtral(struct config_keys keys, struct blueprint *print)
{
    read_llama_like(keys, print);
    struct model_shape *shape = &print->shape;
    shape->experts = keys_size(keys, "num_experts num_local_experts", 8);
    shape->experts_per_token = keys_size(keys, "num_experts_per_tok", 2);
    shape->expert_intermediate = shape->intermediate;
    shape->expert_layers = shape->decoder_layers;
}

static void read_qwen(struct config_keys keys, struct blueprint *print)
{
    read_llama_like(keys, print);
    if (!keys_flag(keys, "use_sliding_window", false))
        print->shape.sliding_window = 0;
    if (print->family == FAMILY_QWEN2)
        print->has_qkv_bias = true;
    else if (print->family == FAMILY_QWEN2_MOE)
        print->has_qkv_bias = keys_flag(keys, "qkv_bias", true);
    else
        read_attention_bias(keys, print);
}

static int64_t count_expert_layers(struct config_keys keys, const struct model_shape *shape)
{
    int64_t layers = shape->decoder_layers;
    bool *is_dense = arena_array(keys.arena, (size_t)layers, sizeof *is_dense);
    json_object *list = keys_list(keys, "mlp_only_layers");
    for (size_t i = 0; list && i < json_object_array_length(list); i++) {
        json_object *item = json_object_array_get_idx(list, i);
        int64_t layer = json_object_get_int64(item);
        if (!json_object_is_type(item, json_type_int))
            keys_refuse(keys, "mlp_only_layers must list whole numbers");
        else if (layer >= 0 && layer < layers)
            is_dense[layer] = true;
    }
    int64_t step = keys_size(keys, "decoder_sparse_step", 1);
    int64_t count = 0;
    for (int64_t layer = step - 1; shape->experts && layer < layers; layer += step)
        count += !is_dense[layer];
    return count;
}

static void read_qwen2_moe(struct config_keys keys, struct blueprint *print)
{
    read_qwen(keys, print);
    struct model_shape *shape = &print->shape;
    shape->experts = keys_count(keys, "num_experts", 60);
    shape->experts_per_token = keys_count(keys, "num_experts_per_tok", 4);
    shape->expert_intermediate = keys_size(keys, "moe_intermediate_size", 1408);
    shape->shared_expert_intermediate = keys_count(keys, "shared_expert_intermediate_size", 5632);
    shape->expert_layers = count_expert_layers(keys, shape);
    print->has_shared_expert = true;
}

static void read_qwen3_moe(struct config_keys keys, struct blueprint *print)
{
    read_qwen(keys, print);
    struct model_shape *shape = &print->shape;
    shape->experts = keys_count(keys, "num_local_experts num_experts", 128);
    shape->experts_per_token = keys_count(keys, "num_experts_per_tok", 8);
    shape->expert_intermediate = keys_size(keys, "moe_intermediate_size", 768);
    shape->expert_layers = count_expert_layers(keys, shape);
}

static void read_gemma(struct config_keys keys, struct blueprint *print)
{
    read_llama_like(keys, print);
    read_attention_bias(keys, print);
    const char *key = print->family == FAMILY_GEMMA ? "hidden_act" : "hidden_activation";
    print->shape.activation = keys_text(keys, key, "gelu_pytorch_tanh");
    print->shape.is_tied = keys_flag(keys, "tie_word_embeddings", true);
}

/* What GPT-2 and BERT have in common, once their sizes are read. */
static void read_classic(struct config_keys keys, struct blueprint *print)
{
    print->shape.kv_heads = print->shape.heads;
    print->shape.head_size = split_between_heads(keys, &print->shape);
    print->shape.is_tied = keys_flag(keys, "tie_word_embeddings", true);
    print->has_cross_attention = keys_flag(keys, "add_cross_attention", false);
    print->has_qkv_bias = print->has_output_bias = print->has_mlp_bias = true;
    print->has_token_head_bias = true;
}

static void read_gpt2(struct config_keys keys, struct blueprint *print)
{
    struct model_shape *shape = &print->shape;
    shape->vocabulary = keys_size(keys, "vocab_size", 50257);
    shape->max_positions = keys_size(keys, "max_position_embeddings n_positions", 1024);
    shape->hidden = keys_size(keys, "hidden_size n_embd", 768);
    shape->decoder_layers = keys_layers(keys, "num_hidden_layers n_layer", 12);
    shape->heads = keys_size(keys, "num_attention_heads n_head", 12);
    shape->intermediate = size_or_null(keys, "n_inner", 4 * shape->hidden, 4 * shape->hidden);
    shape->activation = keys_text(keys, "activation_function", "gelu_new");
    shape->attention_dropout = keys_rate(keys, "attn_pdrop", 0.1);
    shape->hidden_dropout = keys_rate(keys, "resid_pdrop", 0.1);
    shape->embedding_dropout = keys_rate(keys, "embd_pdrop", 0.1);
    if (keys_flag(keys, "summary_use_proj", true))
        print->summary_size = keys_flag(keys, "summary_proj_to_labels", true) ? 1 : shape->hidden;
    read_classic(keys, print);
}

static void read_bert(struct config_keys keys, struct blueprint *print)
{
    struct model_shape *shape = &print->shape;
    shape->vocabulary = keys_size(keys, "vocab_size", 30522);
    shape->max_positions = keys_size(keys, "max_position_embeddings", 512);
    shape->hidden = keys_size(keys, "hidden_size", 768);
    shape->encoder_layers = keys_layers(keys, "num_hidden_layers", 12);
    shape->heads = keys_size(keys, "num_attention_heads", 12);
    shape->intermediate = keys_size(keys, "intermediate_size", 3072);
    shape->activation = keys_text(keys, "hidden_act", "gelu");
    shape->attention_dropout = keys_rate(keys, "attention_probs_dropout_prob", 0.1);
    shape->hidden_dropout = shape->embedding_dropout = keys_rate(keys, "hidden_dropout_prob", 0.1);
    print->token_types = keys_count(keys, "type_vocab_size", 2);
    read_classic(keys, print);
}

static void read_t5(struct config_keys keys, struct blueprint *print)
{
    struct model_shape *shape = &print->shape;
    shape->vocabulary = keys_size(keys, "vocab_size", 32128);
    shape->hidden = keys_size(keys, "hidden_size d_model", 512);
    shape->intermediate = keys_size(keys, "d_ff", 2048);
    shape->heads = shape->kv_heads = keys_size(keys, "num_attention_heads num_heads", 8);
    shape->head_size = keys_size(keys, "head_dim d_kv", 64);
    shape->encoder_layers = keys_layers(keys, "num_hidden_layers num_layers", 6);
    shape->decoder_layers = keys_layers(keys, "num_layers", 6);
    if (!keys_is_null(keys, "num_decoder_layers"))
        shape->decoder_layers = keys_layers(keys, "num_decoder_layers", shape->decoder_layers);
    if (print->task == TASK_ENCODER || print->task == TASK_TOKENS)
        shape->decoder_layers = 0;

    const char *kind = keys_text(keys, "feed_forward_proj", "relu");
    const char *gated = text_equal(kind, "gated-gelu") ? "gelu_new" : text_after(kind, "gated-");
    shape->is_gated = keys_flag(keys, "is_gated_act", gated != NULL);
    shape->activation = keys_text(keys, "dense_act_fn", gated ? gated : kind);
    shape->is_tied = keys_flag(keys, "tie_word_embeddings", true);
    shape->attention_dropout = keys_rate(keys, "dropout_rate", 0.1);
    shape->hidden_dropout = shape->embedding_dropout = shape->attention_dropout;
    print->position_buckets = keys_size(keys, "relative_attention_num_buckets", 32);
}

static const struct family FAMILIES[] = {
    {FAMILY_GPT2, "gpt2", "GPT2", "GPT2LMHeadModel", read_gpt2},
    {FAMILY_LLAMA, "llama", "Llama", "LlamaForCausalLM", read_llama},
    {FAMILY_MISTRAL, "mistral", "Mistral", "MistralForCausalLM", read_llama_like},
    {FAMILY_MIXTRAL, "mixtral", "Mixtral", "MixtralForCausalLM", read_mixtral},
    {FAMILY_QWEN2, "qwen2", "Qwen2", "Qwen2ForCausalLM", read_qwen},
    {FAMILY_QWEN2_MOE, "qwen2_moe", "Qwen2Moe", "Qwen2MoeForCausalLM", read_qwen2_moe},
    {FAMILY_QWEN3, "qwen3", "Qwen3", "Qwen3ForCausalLM", read_qwen},
    {FAMILY_QWEN3_MOE, "qwen3_moe", "Qwen3Moe", "Qwen3MoeForCausalLM", read_qwen3_moe},
    {FAMILY_GEMMA, "gemma", "Gemma", "GemmaForCausalLM", read_gemma},
    {FAMILY_GEMMA2, "gemma2", "Gemma2", "Gemma2ForCausalLM", read_gemma},
    {FAMILY_GEMMA3, "gemma3_text", "Gemma3Text", "Gemma3ForCausalLM", read_gemma},
    {FAMILY_GEMMA3, "gemma3", "Gemma3", "Gemma3ForConditionalGeneration", read_gemma},
    {FAMILY_BERT, "bert", "Bert", "BertModel", read_bert},
    {FAMILY_T5, "t5", "T5", "T5ForConditionalGeneration", read_t5},
};

static const struct {
    const char *suffix;
    enum task task;
} CLASSES[] = {
    {"Model", TASK_BARE},
    {"EncoderModel", TASK_ENCODER},
    {"ForCausalLM", TASK_LANGUAGE},
    {"ForMaskedLM", TASK_LANGUAGE},
    {"ForConditionalGeneration", TASK_LANGUAGE},
    {"LMHeadModel", TASK_LANGUAGE},
    {"WithLMHeadModel", TASK_LANGUAGE},
    {"ForPreTraining", TASK_PRETRAINING},
    {"DoubleHeadsModel", TASK_DOUBLE_HEADS},
    {"ForNextSentencePrediction", TASK_NEXT_SENTENCE},
    {"ForSequenceClassification", TASK_SEQUENCES},
    {"ForMultipleChoice", TASK_CHOICES},
    {"ForTokenClassification", TASK_TOKENS},
    {"ForQuestionAnswering", TASK_ANSWERS},
};

const struct family *family_of_type(const char *model_type)
{
    for (size_t i = 0; model_type && i < COUNT_OF(FAMILIES); i++) {
        if (strcasecmp(model_type, FAMILIES[i].type) == 0)
            return &FAMILIES[i];
    }
    return NULL;
}

const struct family *family_of_class(const char *class_name, enum task *task)
{
    for (size_t i = 0; class_name && i < COUNT_OF(FAMILIES); i++) {
        /* The first LLaMA checkpoints spell their class LLaMAForCausalLM. */
        size_t length = strlen(FAMILIES[i].prefix);
        if (strncasecmp(class_name, FAMILIES[i].prefix, length) != 0)
            continue;
        for (size_t j = 0; j < COUNT_OF(CLASSES); j++) {
            if (text_equal(class_name + length, CLASSES[j].suffix)) {
                *task = CLASSES[j].task;
                return &FAMILIES[i];
            }
        }
    }
    return NULL;
}

struct vision_tower family_read_vision(struct config_keys keys)
{
    return (struct vision_tower){
        .layers = keys_layers(keys, "num_hidden_layers", 12),
        .hidden = keys_size(keys, "hidden_size", 768),
        .intermediate = keys_size(keys, "intermediate_size", 3072),
        .channels = keys_size(keys, "num_channels", 3),
        .image_size = keys_size(keys, "image_size", 224),
        .patch_size = keys_size(keys, "patch_size", 16),
        .has_pooling_head = keys_flag(keys, "vision_use_head", true),
    };
}

struct model_shape family_read_unknown(struct config_keys keys)
{
    struct error ignored = {0};
    keys.err = &ignored;
    return (struct model_shape){
        .encoder_layers = keys_layers(keys, "encoder_layers", 0),
        .decoder_layers =
            keys_layers(keys, "decoder_layers num_hidden_layers n_layer n_layers num_layers", 0),
        .hidden = keys_size(keys, "hidden_size d_model n_embd n_embed dim", 0),
        .intermediate = keys_size(
            keys,
            "intermediate_size decoder_ffn_dim ffn_dim ffn_hidden_size d_ff n_inner hidden_dim", 0),
        .heads = keys_size(
            keys, "num_attention_heads decoder_attention_heads n_head n_heads num_heads", 0),
        .kv_heads = keys_size(keys, "num_key_value_heads num_kv_heads n_kv_heads", 0),
        .head_size = keys_size(keys, "head_dim d_kv", 0),
        .vocabulary = keys_size(keys, "vocab_size", 0),
        .max_positions = keys_size(keys, "max_position_embeddings n_positions max_seq_len", 0),
        .activation = keys_text(keys, "hidden_act activation_function activation", NULL),
        .attention_dropout =
            keys_rate(keys, "attention_dropout attention_probs_dropout_prob attn_pdrop", 0),
        .hidden_dropout =
            keys_rate(keys, "hidden_dropout hidden_dropout_prob resid_pdrop dropout", 0),
    };
}
