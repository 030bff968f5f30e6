/* The parts of a transformer of a known family, and the parameters that they add up to. */
#pragma once

#include "base/error.h"
#include "estimate/model/model.h"

/* The classes that Transformers has for a family, by what they put on the last layer. */
enum task {
    TASK_BARE,
    TASK_ENCODER,
    TASK_LANGUAGE,
    TASK_PRETRAINING,
    TASK_DOUBLE_HEADS,
    TASK_NEXT_SENTENCE,
    TASK_SEQUENCES,
    TASK_CHOICES,
    TASK_TOKENS,
    TASK_ANSWERS,
};

/* Gemma 3's image encoder. */
struct vision_tower {
    int64_t layers; /* 0 if there is none */
    int64_t hidden;
    int64_t intermediate;
    int64_t channels;
    int64_t image_size;
    int64_t patch_size;
    bool has_pooling_head;
};

struct blueprint {
    enum model_family family;
    enum task task;
    struct model_shape shape;

    bool has_qkv_bias;
    bool has_output_bias;
    bool has_mlp_bias;
    bool has_token_head_bias;
    bool has_cross_attention;
    bool has_shared_expert;
    int64_t token_types;      /* BERT */
    int64_t position_buckets; /* T5 */
    int64_t summary_size;     /* of GPT-2's second head */
    struct vision_tower vision;
};

/* Sets the model's family, head, shape and counts. Fails above MODEL_MAX_PARAMETERS. */
int blueprint_count(const struct blueprint *blueprint, struct model *model, struct error *err);
