/* What is known about a model without its weights. A count or a size that is unknown is 0. */
#pragma once

#include "base/arena.h"

#include <stdbool.h>
#include <stdint.h>

/* Larger numbers are refused, so a parameter count times a few thousand fits an int64_t. */
#define MODEL_MAX_PARAMETERS INT64_C(1000000000000000)

enum model_family {
    FAMILY_UNKNOWN,
    FAMILY_GPT2,
    FAMILY_LLAMA,
    FAMILY_MISTRAL,
    FAMILY_MIXTRAL,
    FAMILY_QWEN2,
    FAMILY_QWEN2_MOE,
    FAMILY_QWEN3,
    FAMILY_QWEN3_MOE,
    FAMILY_GEMMA,
    FAMILY_GEMMA2,
    FAMILY_GEMMA3,
    FAMILY_BERT,
    FAMILY_T5,
};

/* What sits on the last layer. */
enum model_head {
    HEAD_NONE,
    HEAD_LANGUAGE, /* a logit for each word of the vocabulary, at each position */
    HEAD_SEQUENCE, /* `labels` logits for each sequence */
    HEAD_TOKEN,    /* `labels` logits at each position */
};

/* Of an unknown family, what its config and tensors suggest. Layers, width and heads are never 0.
 */
struct model_shape {
    int64_t encoder_layers; /* BERT and T5 */
    int64_t decoder_layers; /* all but BERT */
    int64_t hidden;
    int64_t intermediate; /* of a dense layer */
    int64_t heads;
    int64_t kv_heads;
    int64_t head_size;
    int64_t vocabulary;
    int64_t max_positions;
    int64_t sliding_window;
    int64_t labels;
    int64_t patches; /* of an image, which are its sequence */

    int64_t expert_layers; /* how many of the layers have experts */
    int64_t experts;
    int64_t experts_per_token;
    int64_t expert_intermediate;
    int64_t shared_expert_intermediate;

    bool is_gated;          /* the feed-forward part has three matrices, not two */
    bool is_tied;           /* a language head reuses the embedding's weights */
    const char *activation; /* Transformers' name for it, such as "silu"; or NULL */
    double attention_dropout;
    double hidden_dropout;
    double embedding_dropout;
};

struct model {
    const char *name;   /* as the user gave it */
    const char *origin; /* where the facts were read: a path, an address or "the given size" */
    bool is_only_a_size;

    enum model_family family;
    enum model_head head;
    const char *type;         /* the config's model_type, or NULL */
    const char *architecture; /* the class that was counted, or NULL */
    const char *dtype;        /* of the stored weights, by PyTorch's name; or NULL */

    int64_t parameters; /* a tied weight counts once */
    bool is_exact;
    int64_t adapter_parameters; /* beside those, which are then frozen */
    int64_t quantized_bits;     /* of a stored parameter, if the config says */
    bool is_for_images;

    /* In elements, as `accelerate estimate-memory` means it: the largest module that Accelerate
     * would not split between devices. */
    int64_t largest_layer;
    int64_t layer_parameters; /* the largest of the repeated layers */

    struct model_shape shape;
    bool is_shape_assumed; /* a LLaMA of that size stands in for what could not be read */

    /* Sentences on what was assumed or cannot be known. Like the other strings, they may quote the
     * model's files, so escape them. */
    struct strings notes;
};

/* "LLaMA", "GPT-2"; NULL for FAMILY_UNKNOWN. */
const char *model_family_name(enum model_family family);

void model_note(struct arena *arena, struct model *model, const char *format, ...) PRINTF_LIKE(3);
