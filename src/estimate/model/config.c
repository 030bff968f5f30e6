/* Describes a model from Transformers' config.json. */
#include "estimate/model/readers.h"

#include "base/text.h"
#include "estimate/model/families.h"

#include <string.h>

static const char *read_architecture(struct config_keys keys)
{
    json_object *list = keys_list(keys, "architectures");
    if (!list || json_object_array_length(list) == 0)
        return NULL;
    json_object *first = json_object_array_get_idx(list, 0);
    if (json_object_is_type(first, json_type_string))
        return document_quote(keys.arena, json_object_get_string(first));
    keys_refuse(keys, "architectures must list names of classes");
    return NULL;
}

/* A model of several parts may give an object here, which says nothing about the whole. */
static const char *read_dtype(struct config_keys keys)
{
    json_object *value = document_member(keys.object, "dtype", json_type_string);
    if (!value)
        value = document_member(keys.object, "torch_dtype", json_type_string);
    if (!value)
        return NULL;
    const char *name = document_quote(keys.arena, json_object_get_string(value));
    return text_after(name, "torch.") ? text_after(name, "torch.") : name;
}

static int64_t read_labels(struct config_keys keys, const struct blueprint *print)
{
    bool has_free_answers = print->family == FAMILY_BERT || print->family == FAMILY_T5;
    if (print->task == TASK_CHOICES)
        return 1;
    if (print->task == TASK_NEXT_SENTENCE || (print->task == TASK_ANSWERS && !has_free_answers))
        return 2;
    json_object *names = keys_section(keys, "id2label").object;
    return names ? json_object_object_length(names) : keys_count(keys, "num_labels", 2);
}

/* The oldest configs have no model_type, and some have no class either. */
static const struct family *find_family(struct config_keys keys, const struct model *model)
{
    enum task task;
    if (model->type)
        return family_of_type(model->type);
    if (model->architecture)
        return family_of_class(model->architecture, &task);
    if (document_member(keys.object, "n_embd", json_type_int))
        return family_of_type("gpt2");
    if (document_member(keys.object, "type_vocab_size", json_type_int))
        return family_of_type("bert");
    return NULL;
}

static enum task choose_task(struct arena *arena, const struct family *family, struct model *model)
{
    enum task task = TASK_BARE;
    const struct family *named = family_of_class(model->architecture, &task);
    model->is_exact = !model->architecture || (named && named->id == family->id);
    if (model->architecture && model->is_exact)
        return task;
    if (!model->architecture) {
        model->architecture = family->usual_class;
        model_note(arena, model, "The config names no class, so %s was counted.",
                   family->usual_class);
    }
    family_of_class(family->usual_class, &task);
    return task;
}

/* Transformers 5 calls every T5 tied, and unties it on finding a head among the weights. */
static void note_t5_head(struct config_keys keys, struct model *model)
{
    if (!model->shape.is_tied)
        model_note(keys.arena, model,
                   "The head was counted apart from the embedding, as it is loaded. Transformers 5 "
                   "ties the two in a T5 that is built from the config alone.");
    else if (!keys_flag(keys, "scale_decoder_outputs", true))
        model_note(keys.arena, model,
                   "The config ties the head to the embedding, but such a T5 may store its own. "
                   "Name the safetensors files to count that.");
}

static void note_surprises(struct config_keys keys, struct model *model)
{
    if (document_member(keys.object, "quantization_config", json_type_object))
        model_note(keys.arena, model,
                   "The stored weights are quantized. The figures are for unquantized ones.");
    if (model->is_exact && document_member(keys.object, "auto_map", json_type_object))
        model_note(keys.arena, model,
                   "The model comes with code of its own, but Transformers' class was counted.");
    if (model->family == FAMILY_T5 && model->head == HEAD_LANGUAGE)
        note_t5_head(keys, model);
}

static int read_known(struct config_keys outer, struct config_keys text,
                      const struct family *family, struct model *model)
{
    struct blueprint print = {.family = family->id};
    print.task = choose_task(outer.arena, family, model);
    family->read(text, &print);
    print.shape.labels = read_labels(outer, &print);
    if (text_equal(model->type, "gemma3") && !text_ends_with(model->architecture, "ForCausalLM") &&
        !strstr(model->architecture, "Text")) {
        print.vision = family_read_vision(keys_section(outer, "vision_config"));
        print.shape.is_tied = keys_flag(outer, "tie_word_embeddings", true);
        model_note(outer.arena, model,
                   "The image encoder's weights are counted, but not its activations.");
    }
    return *outer.err->message ? -1 : blueprint_count(&print, model, outer.err);
}

/* Each method of quantizing has its own name for it. */
static int64_t read_quantized_bits(struct config_keys keys)
{
    struct error ignored = {0};
    keys.err = &ignored;
    struct config_keys method = keys_section(keys, "quantization_config");
    struct config_keys group = keys_section(keys_section(method, "config_groups"), "group_0");
    return keys_size(method, "bits w_bit",
                     keys_size(keys_section(group, "weights"), "num_bits", 0));
}

/* Transformers and Diffusers have their own names for an image's side and a layer's width. */
static void read_image_model(struct config_keys keys, struct model *model)
{
    struct error ignored = {0};
    keys.err = &ignored;
    const char *diffusers_class = keys_text(keys, "_class_name", NULL);
    model->is_for_images = diffusers_class || keys_size(keys, "num_channels image_size", 0);
    if (!model->is_for_images)
        return;
    model->architecture = diffusers_class ? diffusers_class : model->architecture;
    model->head = HEAD_NONE;
    struct model_shape *shape = &model->shape;
    int64_t patch = keys_size(keys, "patch_size", 0);
    int64_t side = patch ? keys_size(keys, "image_size sample_size", 0) / patch : 0;
    shape->patches = side * side;
    shape->decoder_layers += keys_layers(keys, "num_single_layers", 0);
    int64_t width = shape->heads * keys_size(keys, "attention_head_dim", 0);
    if (!shape->hidden && width <= MAX_DIMENSION)
        shape->hidden = width;
}

static enum model_head guess_head(const char *class_name)
{
    if (!class_name)
        return HEAD_LANGUAGE;
    if (strstr(class_name, "LM") || text_ends_with(class_name, "Generation"))
        return HEAD_LANGUAGE;
    return HEAD_NONE;
}

int model_from_config(struct arena *arena, json_object *config, struct model *model,
                      struct error *err)
{
    *err = (struct error){0};
    *model = (struct model){.name = model->name, .origin = model->origin};
    struct config_keys outer = {arena, config, err};
    struct config_keys text = keys_section(outer, "text_config");
    model->type = keys_text(outer, "model_type", NULL);
    model->architecture = read_architecture(outer);
    model->dtype = read_dtype(outer) ? read_dtype(outer) : read_dtype(text);
    model->quantized_bits = read_quantized_bits(outer);

    const struct family *whole = find_family(outer, model);
    const struct family *family =
        whole ? whole : family_of_type(keys_text(text, "model_type", NULL));
    bool may_nest = !whole || text_equal(whole->type, "gemma3");
    if (!may_nest || !text.object)
        text = outer;
    if (!family) {
        model->shape = family_read_unknown(text);
        model->head = guess_head(model->architecture);
        read_image_model(text, model);
    } else if (read_known(outer, text, family, model) < 0) {
        return -1;
    }
    model->is_exact = model->is_exact && whole;
    note_surprises(outer, model);
    return *err->message ? -1 : 0;
}
