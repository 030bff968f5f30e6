#include "estimate/model/source.h"

#include "base/escape.h"
#include "base/file.h"
#include "base/text.h"
#include "estimate/model/readers.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define CONFIG "config.json"
#define ADAPTER_CONFIG "adapter_config.json"
#define ADAPTER_WEIGHTS "adapter_model.safetensors"
#define PIPELINE_INDEX "model_index.json"

static int use_config(struct model_files files, const char *name, json_object *config,
                      struct model *model, struct error *err)
{
    model->origin = model_files_place(files, name);
    if (model_from_config(files.arena, config, model, err) < 0)
        return error_context(err, "%s", model->origin);
    return 0;
}

/* Returns 1, 0 if there is none, or -1. */
static int read_config(struct model_files files, json_object **config, struct model *model,
                       struct error *err)
{
    int found = model_files_document(files, CONFIG, config, err);
    return found > 0 && use_config(files, CONFIG, *config, model, err) < 0 ? -1 : found;
}

/* `excuse` is Transformers', or "" if that was not asked. */
static int refuse_uncounted(struct model_files files, const struct model *model, const char *excuse,
                            struct error *err)
{
    const char *kind = model->type ? model->type : model->architecture;
    if (kind)
        error_usage(err,
                    "%s: the architecture %s cannot be counted from its config%s, and there are "
                    "no weights beside it",
                    model->origin, kind, excuse);
    else if (model->origin)
        error_usage(err, "%s names no model_type, and there are no weights beside it",
                    model->origin);
    else
        error_usage(err, "found no " CONFIG " and no safetensors files in %s",
                    model_files_place(files, ""));
    return error_hint(err, "give the model's safetensors files, its name on the Hub, a size such "
                           "as 7B, or a --python whose Transformers knows it; or try the script "
                           "itself with `slicerun rehearse`");
}

/* A config of a known family and class is enough, and reading it alone is quickest. */
static int finish_count(struct model_files files, const char *python, json_object *config,
                        struct model *model, struct error *err)
{
    int found = model->is_exact ? 1 : model_weights_find(files, model, err);
    if (found != 0)
        return found < 0 ? -1 : 0;
    const char *excuse = "";
    if (python && model->type) {
        if (model_from_library(files.arena, python, config, model, err) == 0)
            return 0;
        excuse = arena_printf(files.arena, " (%s: %s)", python, err->message);
    }
    if (!model->parameters)
        return refuse_uncounted(files, model, excuse, err);
    model_note(files.arena, model,
               "Only the %s in it was counted. What it adds to that cannot be known without its "
               "safetensors files.",
               model_family_name(model->family));
    return 0;
}

/* Returns 1, 0 if the files are not one of PEFT's adapters, or -1. */
static int from_adapter(struct model_files files, const struct model_request *request,
                        struct model *model, struct error *err)
{
    SCOPED_DOCUMENT config = NULL;
    int found = model_files_document(files, ADAPTER_CONFIG, &config, err);
    if (found <= 0)
        return found;
    const char *place = model_files_place(files, ADAPTER_CONFIG);
    json_object *base_name = document_member(config, "base_model_name_or_path", json_type_string);
    if (request->is_adapted)
        return error_usage(err, "it is an adapter too");
    if (!base_name)
        return error_usage(err, "%s names no base_model_name_or_path", place);
    struct model adapter = {0};
    if (model_weights_of_files(files, STRINGS(ADAPTER_WEIGHTS), &adapter, err) < 0)
        return -1;
    struct model_request base = *request;
    base.name = escape_controls(files.arena, json_object_get_string(base_name));
    base.is_adapted = true;
    if (model_resolve(files.arena, &base, model, err) < 0) {
        error_context(err, "%s adapts %s, which training needs too", place, base.name);
        return error_hint(err, "give that model itself, with --lora-rank");
    }
    model_note(files.arena, model, "It is an adapter for %s.", base.name);
    model->name = request->name;
    model->adapter_parameters = adapter.parameters;
    return 1;
}

static int from_files(struct model_files files, const struct model_request *request,
                      struct model *model, struct error *err);

/* Returns 1, 0 if the files are not one of Diffusers' pipelines, or -1. */
static int from_pipeline(struct model_files files, const struct model_request *request,
                         struct model *model, struct error *err)
{
    SCOPED_DOCUMENT index = NULL;
    int found = files.part ? 0 : model_files_document(files, PIPELINE_INDEX, &index, err);
    if (found <= 0)
        return found;
    const char *place = model_files_place(files, PIPELINE_INDEX);
    files.part = document_member(index, "unet", json_type_array) ? "unet" : "transformer";
    if (!document_member(index, files.part, json_type_array)) {
        error_usage(err, "%s lists neither a transformer nor a unet", place);
        return error_hint(err, "give the folder of the component that you train");
    }
    if (from_files(files, request, model, err) < 0)
        return -1;
    model_note(files.arena, model,
               "Only the pipeline's %s was counted. Its text encoders and VAE come on top, if the "
               "script keeps them on the device.",
               files.part);
    return 1;
}

static int from_files(struct model_files files, const struct model_request *request,
                      struct model *model, struct error *err)
{
    *model = (struct model){.name = model->name};
    SCOPED_DOCUMENT config = NULL;
    int found = read_config(files, &config, model, err);
    if (found == 0)
        found = from_adapter(files, request, model, err);
    if (found == 0)
        found = from_pipeline(files, request, model, err);
    if (found < 0)
        return -1;
    return found && !config ? 0 : finish_count(files, request->python, config, model, err);
}

static const char *base_name(const char *path)
{
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

static struct model_files beside(struct arena *arena, const char *path)
{
    return (struct model_files){
        .arena = arena, .folder = arena_strndup(arena, path, (size_t)(base_name(path) - path))};
}

/* The user named the weights, so a config that is no use does not stop them from being counted. */
static void consult_config(struct model_files files, struct model *model)
{
    struct error err;
    SCOPED_DOCUMENT config = NULL;
    if (read_config(files, &config, model, &err) >= 0)
        return;
    *model = (struct model){.name = model->name};
    model_note(files.arena, model, "The config was not used (%s).", err.message);
}

static int from_safetensors(struct arena *arena, const struct model_request *request,
                            struct model *model, struct error *err)
{
    struct strings paths = {0};
    strings_push(arena, &paths, request->name);
    strings_extend(arena, &paths, request->more_files);
    consult_config(beside(arena, request->name), model);
    return model_weights_of_files((struct model_files){.arena = arena, .folder = ""}, paths, model,
                                  err);
}

static int from_document(struct arena *arena, const struct model_request *request,
                         struct model *model, struct error *err)
{
    const char *path = request->name;
    struct model_files files = beside(arena, path);
    const char *name = base_name(path);
    SCOPED_DOCUMENT document = NULL;
    int found = model_files_document(files, name, &document, err);
    if (found <= 0)
        return found < 0 ? -1 : error_usage(err, "%s is missing", path);
    if (safetensors_is_index(document)) {
        consult_config(files, model);
        return model_weights_of_index(files, name, document, model, err);
    }
    if (use_config(files, name, document, model, err) < 0)
        return -1;
    /* Any other JSON file in a model's folder would pass for a config of an unknown family. */
    if (!model->parameters && !model->type && !model->architecture && !text_equal(name, CONFIG)) {
        error_usage(err, "%s is not a model's config: it names no model_type", path);
        return error_hint(err, "give the model's folder or its " CONFIG);
    }
    return finish_count(files, request->python, document, model, err);
}

/* The files in the Hub's cache are named by their hashes, so a name does not always tell. */
static bool is_safetensors(struct arena *arena, const char *path)
{
    if (text_ends_with(path, ".safetensors") || text_ends_with(path, ".json"))
        return text_ends_with(path, ".safetensors");
    SCOPED_BUF start = {0};
    int64_t size;
    struct error ignored;
    model_files_start(beside(arena, path), base_name(path), SAFETENSORS_PREFIX + 1, &start, &size,
                      &ignored);
    return start.size > SAFETENSORS_PREFIX && memcmp(start.data + 4, "\0\0\0\0{", 5) == 0;
}

/* Such a file means little without its neighbours. */
static bool stands_for_folder(struct arena *arena, const char *path)
{
    const char *name = base_name(path);
    if (text_equal(name, ADAPTER_WEIGHTS))
        return file_is_regular(model_files_place(beside(arena, path), ADAPTER_CONFIG));
    return text_equal(name, ADAPTER_CONFIG) || text_equal(name, PIPELINE_INDEX);
}

static int from_hub(struct arena *arena, const struct model_request *request,
                    const struct hub_model *hub, struct model *model, struct error *err)
{
    const char *offline = hub_offline_variable(request->env);
    bool may_fetch = !offline && !request->avoids_network;
    const char *snapshot = hub_cached_snapshot(arena, hub);
    struct model_files cached = {.arena = arena, .folder = snapshot};
    /* The Hub's headers are quicker than Transformers. */
    struct model_request locally = *request;
    locally.python = may_fetch ? NULL : request->python;
    bool is_cached = snapshot && from_files(cached, &locally, model, err) == 0;
    if (is_cached && (model->is_exact || !may_fetch))
        return 0;
    if (may_fetch) {
        struct model fetched = {.name = model->name};
        if (from_files((struct model_files){.arena = arena, .hub = hub}, request, &fetched, err) <
            0)
            return is_cached ? 0 : -1;
        *model = fetched;
        return 0;
    }
    if (!snapshot)
        error_usage(err, "%s is not a file or folder here, and is not in the Hub's cache at %s",
                    request->name, hub_cache_folder(arena, request->env));
    if (offline)
        return error_hint(err, "unset %s to ask the Hub, or give a size such as 7B", offline);
    return error_hint(err, "`slicerun estimate-memory %s` asks the Hub", request->name);
}

static int refuse_name(struct arena *arena, const char *name, int cause, struct error *err)
{
    error_usage(err, "'%s' is not a size or a name on the Hub, and cannot be read as a path: %s",
                document_quote(arena, name), strerror(cause));
    return error_hint(err, "a model is a name such as OWNER/NAME[@REVISION], a folder, a " CONFIG
                           ", safetensors files or a size such as 7B");
}

int model_resolve(struct arena *arena, const struct model_request *request, struct model *model,
                  struct error *err)
{
    const char *name = request->name;
    *model = (struct model){.name = name};
    int cause = access(name, F_OK) == 0 ? 0 : errno;
    if (!cause && stands_for_folder(arena, name))
        return from_files(beside(arena, name), request, model, err);
    if (!cause && !file_is_folder(name) && is_safetensors(arena, name))
        return from_safetensors(arena, request, model, err);
    if (request->more_files.count && !text_ends_with(name, ".safetensors")) {
        error_usage(err, "%s and %s are not one model", name, request->more_files.items[0]);
        return error_hint(err, "give one model; only safetensors files may be several");
    }
    if (file_is_folder(name))
        return from_files((struct model_files){.arena = arena, .folder = name}, request, model,
                          err);
    if (!cause)
        return from_document(arena, request, model, err);
    if (model_is_size(name))
        return model_from_size(arena, name, model, err);

    struct hub_model hub;
    if (text_ends_with(name, ".json") || text_ends_with(name, ".safetensors") ||
        !hub_parse_name(arena, name, request->env, &hub))
        return refuse_name(arena, name, cause, err);
    return from_hub(arena, request, &hub, model, err);
}
