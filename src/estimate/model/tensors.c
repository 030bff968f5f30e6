/* Describes a model from the names and shapes of its stored tensors. */
#include "estimate/model/readers.h"

#include "base/text.h"
#include "estimate/model/config_keys.h"

#include <string.h>

struct survey {
    int64_t parameters;
    int64_t quantized;
    int64_t largest_module;
    int64_t largest_layer;
    int64_t layers; /* those that are at least half as large as the largest */
    struct tensor largest;
    const struct tensor *embedding;
    bool has_gate;
    bool has_adapter;
    bool is_unpacked;
};

/* Checkpoints also store some tensors that are never trained. These are the common ones. */
static bool is_buffer(const struct tensor *tensor)
{
    static const char *const ENDINGS[] = {"position_ids", "inv_freq",    ".masked_bias",
                                          "running_mean", "running_var", "num_batches_tracked"};
    for (size_t i = 0; i < COUNT_OF(ENDINGS); i++) {
        if (text_ends_with(tensor->name, ENDINGS[i]))
            return true;
    }
    bool is_causal_mask = tensor->rank == 4 && (text_ends_with(tensor->name, "attn.bias") ||
                                                text_ends_with(tensor->name, "attention.bias"));
    return is_causal_mask || tensor->elements == 0;
}

static bool is_word_embedding(const struct tensor *tensor)
{
    static const char *const ENDINGS[] = {
        "embed_tokens.weight", "word_embeddings.weight", "tok_embeddings.weight", "embed_in.weight",
        "wte.weight",          "shared.weight"};
    for (size_t i = 0; tensor->rank == 2 && i < COUNT_OF(ENDINGS); i++) {
        if (text_ends_with(tensor->name, ENDINGS[i]))
            return tensor->rows <= MAX_DIMENSION &&
                   tensor->elements / tensor->rows <= MAX_DIMENSION;
    }
    return false;
}

/* The length of "model.layers.7." in "model.layers.7.mlp.weight"; 0 outside a numbered layer. */
static size_t layer_prefix(const char *name)
{
    for (const char *part = name; strchr(part, '.'); part = strchr(part, '.') + 1) {
        size_t digits = strspn(part, "0123456789");
        if (digits && part[digits] == '.')
            return (size_t)(part - name) + digits + 1;
    }
    return 0;
}

/* Sums the tensors of one numbered layer, or takes one that is in none, and moves past them. */
static int64_t take_module(struct tensors tensors, size_t *next, bool *is_layer)
{
    const char *name = tensors.at[*next].name;
    size_t prefix = layer_prefix(name);
    *is_layer = prefix > 0;
    int64_t size = 0;
    do {
        size += is_buffer(&tensors.at[*next]) ? 0 : tensors.at[*next].elements;
        ++*next;
    } while (prefix && *next < tensors.count && strncmp(tensors.at[*next].name, name, prefix) == 0);
    return size;
}

static void survey_modules(struct tensors tensors, struct survey *survey)
{
    bool is_layer;
    for (size_t next = 0; next < tensors.count;) {
        int64_t size = take_module(tensors, &next, &is_layer);
        if (size > survey->largest_module)
            survey->largest_module = size;
        if (is_layer && size > survey->largest_layer)
            survey->largest_layer = size;
    }
    for (size_t next = 0; next < tensors.count;) {
        int64_t size = take_module(tensors, &next, &is_layer);
        survey->layers += is_layer && size && 2 * size >= survey->largest_layer;
    }
}

static int survey_tensors(struct tensors tensors, struct survey *survey, struct error *err)
{
    for (size_t i = 0; i < tensors.count; i++) {
        const struct tensor *tensor = &tensors.at[i];
        if (is_buffer(tensor))
            continue;
        survey->parameters += tensor->elements;
        if (survey->parameters > MODEL_MAX_PARAMETERS)
            return error_usage(err, "its tensors are over the limit of %.0e parameters",
                               (double)MODEL_MAX_PARAMETERS);
        survey->quantized += tensor->is_plain_float ? 0 : tensor->elements;
        if (tensor->elements > survey->largest.elements)
            survey->largest = *tensor;
        if (!survey->embedding && is_word_embedding(tensor))
            survey->embedding = tensor;
        survey->has_gate |= strstr(tensor->name, "gate_proj") || strstr(tensor->name, "gate_up_") ||
                            strstr(tensor->name, ".wi_1.") || strstr(tensor->name, ".w3.");
        survey->has_adapter |= strstr(tensor->name, ".lora_") != NULL;
    }
    if (!survey->parameters)
        return error_usage(err, "it holds no weights");
    survey_modules(tensors, survey);
    return 0;
}

static void infer_shape(const struct survey *survey, struct model *model)
{
    struct model_shape *shape = &model->shape;
    if (!shape->encoder_layers && !shape->decoder_layers && survey->layers <= MAX_LAYERS)
        shape->decoder_layers = survey->layers;
    if (survey->embedding && !shape->hidden)
        shape->hidden = survey->embedding->elements / survey->embedding->rows;
    if (survey->embedding && !shape->vocabulary)
        shape->vocabulary = survey->embedding->rows;
    if (!model->architecture && !model->is_for_images)
        model->head = HEAD_LANGUAGE;
    shape->is_gated = survey->has_gate;
}

static void note_doubts(struct arena *arena, const struct survey *survey, struct model *model)
{
    model_note(arena, model,
               "The count is of the stored tensors. Their headers do not show which are frozen, or "
               "are copies of a tied weight.");
    if (survey->is_unpacked)
        model_note(arena, model,
                   "Packed tensors count as the parameters that they hold, and scales as none.");
    else if (survey->quantized)
        model_note(arena, model,
                   "Some tensors are quantized or hold integers, so an element may stand for "
                   "several parameters, or for none.");
    if (survey->has_adapter)
        model_note(arena, model,
                   "It holds a LoRA adapter. Training also needs the model that it adapts.");
}

static void take_counts(struct arena *arena, const struct survey *survey, struct model *model)
{
    model->parameters = survey->parameters;
    model->is_exact = !survey->quantized;
    model->dtype = survey->largest.dtype;
    model->largest_layer = survey->largest_module;
    model->layer_parameters = survey->largest_layer;
    if (model->family == FAMILY_UNKNOWN) {
        infer_shape(survey, model);
        model_complete_shape(arena, model);
    }
}

int model_from_parameters(struct arena *arena, struct tensors tensors, struct model *model,
                          struct error *err)
{
    struct survey survey = {0};
    if (survey_tensors(tensors, &survey, err) < 0)
        return -1;
    take_counts(arena, &survey, model);
    return 0;
}

int model_from_tensors(struct arena *arena, struct tensors tensors, struct model *model,
                       struct error *err)
{
    struct survey survey = {.is_unpacked = tensors_unpack(tensors, model->quantized_bits)};
    if (survey_tensors(tensors, &survey, err) < 0)
        return error_hint(err, "give the model's config.json, or a size such as 7B");

    /* The config knows better what packed tensors stand for. */
    bool is_packed = survey.quantized > survey.parameters / 2;
    if (model->is_exact && (survey.parameters == model->parameters || is_packed)) {
        model->dtype = is_packed ? model->dtype : survey.largest.dtype;
        return 0;
    }
    bool is_of_another_model = survey.parameters < model->parameters / 2 ||
                               (model->is_exact && survey.parameters > model->parameters * 2);
    if (is_of_another_model && !is_packed) {
        *model = (struct model){.name = model->name, .origin = model->origin};
        model_note(arena, model, "The config beside the tensors is for a model of another size.");
    }
    note_doubts(arena, &survey, model);
    take_counts(arena, &survey, model);
    return 0;
}
