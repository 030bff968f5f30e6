/* Counts a model from its stored weights. `model` holds what its config gave, if it has one. */
#include "estimate/model/readers.h"

#include "base/text.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define FIVE_DIGITS "[0-9][0-9][0-9][0-9][0-9]"

static int count(struct model_files files, const char *name, struct tensors tensors,
                 json_object *index, struct model *model, struct error *err)
{
    model->origin = model_files_place(files, name);
    if (safetensors_check_names(tensors, index, err) < 0 ||
        model_from_tensors(files.arena, tensors, model, err) < 0)
        return error_context(err, "%s", model->origin);
    return 0;
}

int model_weights_of_index(struct model_files files, const char *name, json_object *index,
                           struct model *model, struct error *err)
{
    struct strings shards = {0};
    struct tensors tensors = {0};
    if (safetensors_index_files(files.arena, index, &shards, err) < 0)
        return error_context(err, "%s", model_files_place(files, name));
    if (model_files_headers(files, shards, &tensors, err) < 0)
        return -1;
    return count(files, name, tensors, index, model, err);
}

static void add_with_siblings(struct arena *arena, struct strings *all, const char *name)
{
    if (strings_contain(*all, name))
        return;
    if (fnmatch("*-" FIVE_DIGITS "-of-" FIVE_DIGITS ".safetensors", name, 0) == 0) {
        const char *number = name + strlen(name) - strlen("00001-of-00003.safetensors");
        long own = strtol(number, NULL, 10);
        long total = strtol(number + strlen("00001-of-"), NULL, 10);
        /* A few models number their files from 0, and then the last number is anyone's guess. */
        for (long i = 1; own >= 1 && own <= total && total <= SAFETENSORS_MAX_FILES && i <= total;
             i++) {
            const char *sibling = arena_printf(arena, "%.*s%05ld%s", (int)(number - name), name, i,
                                               number + strlen("00001"));
            if (!strings_contain(*all, sibling))
                strings_push(arena, all, sibling);
        }
    }
    if (!strings_contain(*all, name))
        strings_push(arena, all, name);
}

int model_weights_of_files(struct model_files files, struct strings names, struct model *model,
                           struct error *err)
{
    struct strings all = {0};
    for (size_t i = 0; i < names.count; i++)
        add_with_siblings(files.arena, &all, names.items[i]);
    struct tensors tensors = {0};
    if (model_files_headers(files, all, &tensors, err) < 0 ||
        count(files, names.items[0], tensors, NULL, model, err) < 0)
        return -1;
    if (all.count > names.count)
        model_note(files.arena, model, "All %zu of the model's files were counted.", all.count);
    return 0;
}

static int find_named(struct model_files files, const char *name, struct model *model,
                      struct error *err)
{
    struct tensors tensors = {0};
    int found = model_files_header(files, name, &tensors, err);
    if (found != 0)
        return found < 0 || count(files, name, tensors, NULL, model, err) < 0 ? -1 : 1;
    const char *index_name = arena_printf(files.arena, "%s.index.json", name);
    SCOPED_DOCUMENT index = NULL;
    found = model_files_document(files, index_name, &index, err);
    if (found <= 0)
        return found;
    return model_weights_of_index(files, index_name, index, model, err) < 0 ? -1 : 1;
}

static int is_safetensors(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && text_ends_with(entry->d_name, ".safetensors");
}

static int find_any_safetensors(struct model_files files, struct model *model, struct error *err)
{
    struct dirent **entries = NULL;
    int found =
        files.hub ? 0 : scandir(model_files_place(files, "."), &entries, is_safetensors, alphasort);
    struct strings names = {0};
    for (int i = 0; i < found; i++) {
        strings_push(files.arena, &names, arena_strdup(files.arena, entries[i]->d_name));
        free(entries[i]);
    }
    free((void *)entries);
    if (names.count == 0)
        return 0;
    return model_weights_of_files(files, names, model, err) < 0 ? -1 : 1;
}

/* The bytes that torch.save wrote, in one file or in several. */
static int measure_pickles(struct model_files files, int64_t *size, struct error *err)
{
    SCOPED_BUF start = {0};
    int found =
        model_files_start(files, "pytorch_model.bin", SAFETENSORS_PREFIX, &start, size, err);
    if (found > 0 && !text_after(buf_text(&start), "PK") &&
        document_refuse_stand_in(buf_text(&start), start.size, err) < 0)
        return error_context(err, "%s", model_files_place(files, "pytorch_model.bin"));
    if (found != 0)
        return found;
    SCOPED_DOCUMENT index = NULL;
    found = model_files_document(files, "pytorch_model.bin.index.json", &index, err);
    json_object *metadata = document_member(index, "metadata", json_type_object);
    *size = json_object_get_int64(document_member(metadata, "total_size", json_type_int));
    return found;
}

static int find_pickles(struct model_files files, struct model *model, struct error *err)
{
    int64_t size = 0;
    int found = measure_pickles(files, &size, err);
    int width = model->dtype && text_ends_with(model->dtype, "float16") ? 2 : 4;
    if (found <= 0 || size < width || size > MODEL_MAX_PARAMETERS)
        return found < 0 ? -1 : 0;
    model->parameters = size / width;
    model_note(files.arena, model,
               "It has no safetensors files, so the count is the size of its PyTorch weights at %d "
               "bytes each.",
               width);
    model_complete_shape(files.arena, model);
    return 1;
}

int model_weights_find(struct model_files files, struct model *model, struct error *err)
{
    int found = find_named(files, "model.safetensors", model, err);
    if (found == 0)
        found = find_named(files, "diffusion_pytorch_model.safetensors", model, err);
    if (found == 0)
        found = find_any_safetensors(files, model, err);
    if (found == 0 && model->type && model->family == FAMILY_UNKNOWN)
        found = find_pickles(files, model, err);
    return found;
}
