/* Counts a family that slicerun does not know, by having the installed Transformers build it. */
#include "estimate/model/readers.h"

#include "base/text.h"
#include "io/install.h"
#include "io/process.h"

static int ask(struct arena *arena, const char *python, json_object *config, struct buf *answer,
               struct error *err)
{
    struct install install;
    if (install_find(arena, &install, err) < 0)
        return -1;
    /* It must reach for neither the Hub nor a TPU. */
    struct env edits = {0};
    env_set(arena, &edits, "HF_HUB_OFFLINE", "1");
    env_set(arena, &edits, "USE_TORCH_XLA", "0");
    env_set(arena, &edits, "TORCH_DEVICE_BACKEND_AUTOLOAD", "0");
    SCOPED_BUF question = {0};
    SCOPED_BUF messages = {0};
    buf_puts(&question, json_object_to_json_string(config));
    int status = process_feed(STRINGS(python, install.boot, "model"), edits, &question, answer,
                              &messages, err);
    if (status <= 0)
        return status;
    char *said = text_trim(arena_copy_buf(arena, &messages));
    return error_usage(err, "%s", document_quote(arena, text_last_lines(said, 1)));
}

static struct tensor tensor_of_shape(const char *name, json_object *sizes, const char *dtype)
{
    size_t rank = json_object_is_type(sizes, json_type_array) ? json_object_array_length(sizes) : 0;
    double elements = 1;
    for (size_t i = 0; i < rank; i++)
        elements *= json_object_get_double(json_object_array_get_idx(sizes, i));
    bool is_countable = elements >= 0 && elements <= (double)MODEL_MAX_PARAMETERS;
    return (struct tensor){.name = name,
                           .dtype = dtype,
                           .is_plain_float = true,
                           .rank = rank,
                           .rows = rank ? json_object_get_int64(json_object_array_get_idx(sizes, 0))
                                        : 1,
                           .elements = is_countable ? (int64_t)elements : MODEL_MAX_PARAMETERS + 1};
}

int model_from_library(struct arena *arena, const char *python, json_object *config,
                       struct model *model, struct error *err)
{
    SCOPED_BUF answer = {0};
    if (ask(arena, python, config, &answer, err) < 0)
        return -1;
    SCOPED_DOCUMENT built = document_parse(buf_text(&answer), answer.size, err);
    if (!built)
        return -1;
    json_object *whole = document_member(built, "config", json_type_object);
    json_object *shapes = document_member(built, "shapes", json_type_object);
    json_object *version = document_member(built, "version", json_type_string);
    if (!whole || !shapes || !version)
        return error_set(err, "its answer is incomplete");
    struct model counted = {.name = model->name, .origin = model->origin};
    if (model_from_config(arena, whole, &counted, err) < 0)
        return -1;

    struct tensors tensors = {
        .at = arena_array(arena, (size_t)json_object_object_length(shapes), sizeof *tensors.at)};
    json_object_object_foreach(shapes, name, sizes) tensors.at[tensors.count++] =
        tensor_of_shape(name, sizes, model->dtype);
    if (safetensors_check_names(tensors, NULL, err) < 0 ||
        model_from_parameters(arena, tensors, &counted, err) < 0)
        return -1;
    model_note(arena, &counted, "Transformers %s built it from its config, to count it.",
               document_quote(arena, json_object_get_string(version)));
    *model = counted;
    return 0;
}
