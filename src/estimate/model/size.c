/* Models of which little more than the number of parameters is known. */
#include "estimate/model/readers.h"

#include "estimate/model/blueprint.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MIN_PARAMETERS = 1000, LLAMA_VOCABULARY = 32000 };

static const char DIGITS[] = "0123456789";
static const char UNITS[] = "KMBT";

/* Where the unit starts, or NULL if the text is not a size. */
static const char *find_unit(const char *text)
{
    const char *end = text + strspn(text, DIGITS);
    if (*end == '.')
        end += 1 + strspn(end + 1, DIGITS);
    if (end == text || !isdigit((unsigned char)end[-1]))
        return NULL;
    end += *end == ' ';
    return !*end || (strchr(UNITS, toupper((unsigned char)*end)) && !end[1]) ? end : NULL;
}

bool model_is_size(const char *text)
{
    return find_unit(text) != NULL;
}

static int64_t smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

/* These proportions give LLaMA's 7B and 13B exactly. Small models are deeper for their width. */
static struct model llama_of_width(int64_t hidden)
{
    int64_t head_size = hidden >= 2048 ? 128 : 64;
    int64_t layers = hidden >= 3072 ? hidden / 128 : smaller(hidden / 64, 24);
    struct blueprint print = {
        .family = FAMILY_LLAMA,
        .task = TASK_LANGUAGE,
        .shape = {.decoder_layers = layers,
                  .hidden = hidden,
                  .intermediate = (hidden * 8 / 3 + 255) / 256 * 256,
                  .heads = hidden / head_size,
                  .kv_heads = hidden / head_size,
                  .head_size = head_size,
                  .vocabulary = smaller(64 * hidden, LLAMA_VOCABULARY),
                  .is_gated = true,
                  .activation = "silu"},
    };
    struct model model = {.parameters = INT64_MAX};
    struct error too_large;
    blueprint_count(&print, &model, &too_large);
    return model;
}

static struct model nearest_llama(int64_t parameters)
{
    struct model best = llama_of_width(64);
    for (;;) {
        int64_t hidden = best.shape.hidden;
        struct model next = llama_of_width(hidden + (hidden >= 2048 ? 128 : 64));
        if (llabs(next.parameters - parameters) >= llabs(best.parameters - parameters))
            return best;
        best = next;
    }
}

static void assume_llama(struct arena *arena, struct model *model)
{
    struct model llama = nearest_llama(model->parameters);
    model->shape = llama.shape;
    model->head = llama.head;
    model->is_shape_assumed = true;
    if (!model->largest_layer)
        model->largest_layer = smaller(llama.largest_layer, model->parameters);
    if (!model->layer_parameters)
        model->layer_parameters = smaller(llama.layer_parameters, model->largest_layer);
    model_note(arena, model,
               "Its shape is not known, so a LLaMA of that size was assumed: %" PRId64
               " layer%s of width %" PRId64 ", and a vocabulary of %" PRId64 ".",
               llama.shape.decoder_layers, llama.shape.decoder_layers == 1 ? "" : "s",
               llama.shape.hidden, llama.shape.vocabulary);
}

int model_from_size(struct arena *arena, const char *text, struct model *model, struct error *err)
{
    const char *unit = find_unit(text);
    double size = unit ? strtod(text, NULL) : 0;
    for (const char *step = UNITS; unit && *unit; step++) {
        size *= 1000;
        if (*step == toupper((unsigned char)*unit))
            break;
    }
    if (size < MIN_PARAMETERS || size > (double)MODEL_MAX_PARAMETERS) {
        error_usage(err, "a model's size must be from 1K to 1000T parameters, and %s is not", text);
        return error_hint(err, "write it like 350M or 7B");
    }
    model->origin = "the given size";
    model->is_only_a_size = true;
    model->family = FAMILY_LLAMA;
    model->parameters = (int64_t)(size + 0.25);
    assume_llama(arena, model);
    return 0;
}

static int64_t or_else(int64_t value, int64_t fallback)
{
    return value ? value : fallback;
}

void model_complete_shape(struct arena *arena, struct model *model)
{
    struct model_shape *shape = &model->shape;
    int64_t layers = shape->encoder_layers + shape->decoder_layers;
    if (!layers || !shape->hidden || shape->hidden > model->parameters / layers) {
        if (model->is_for_images) /* whose convolutions are nothing like a LLaMA */
            *shape = (struct model_shape){0};
        else
            assume_llama(arena, model);
        return;
    }
    shape->heads = or_else(shape->heads, or_else(shape->hidden / 64, 1));
    shape->kv_heads = or_else(shape->kv_heads, shape->heads);
    shape->head_size = or_else(shape->head_size, or_else(shape->hidden / shape->heads, 1));
    shape->intermediate = or_else(shape->intermediate, 4 * shape->hidden);
    if (!shape->vocabulary)
        model->head = HEAD_NONE;
    model->layer_parameters = or_else(model->layer_parameters, model->parameters / layers);
    if (model->largest_layer < model->layer_parameters)
        model->largest_layer = model->layer_parameters;
    model_note(arena, model,
               "What its layers compute is not known, so they were taken for %" PRId64
               " ordinary transformer layers of width %" PRId64 ".",
               layers, shape->hidden);
}
