#include "weights/safetensors.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define DAMAGE_HINT "download or save the file again, or give the model's config.json"

static const struct dtype {
    const char *code;
    const char *name;
    int bits;
} DTYPES[] = {
    {"F64", "float64", 64},
    {"F32", "float32", 32},
    {"F16", "float16", 16},
    {"BF16", "bfloat16", 16},
    {"C64", "complex64", 64},
    {"F8_E4M3", "float8_e4m3fn", 8},
    {"F8_E4M3FNUZ", "float8_e4m3fnuz", 8},
    {"F8_E5M2", "float8_e5m2", 8},
    {"F8_E5M2FNUZ", "float8_e5m2fnuz", 8},
    {"F8_E8M0", "float8_e8m0fnu", 8},
    {"F6_E2M3", "float6_e2m3", 6},
    {"F6_E3M2", "float6_e3m2", 6},
    {"F4", "float4_e2m1fn", 4},
    {"I64", "int64", 64},
    {"I32", "int32", 32},
    {"I16", "int16", 16},
    {"I8", "int8", 8},
    {"U64", "uint64", 64},
    {"U32", "uint32", 32},
    {"U16", "uint16", 16},
    {"U8", "uint8", 8},
    {"BOOL", "bool", 8},
};

int64_t safetensors_header_end(const struct buf *start, int64_t file_size, struct error *err)
{
    if (document_refuse_stand_in(buf_text(start), start->size, err) < 0)
        return -1;
    uint64_t length = 0;
    for (size_t i = 0; i < SAFETENSORS_PREFIX && i < start->size; i++)
        length |= (uint64_t)(unsigned char)start->data[i] << (8 * i);

    if (start->size < SAFETENSORS_PREFIX)
        error_usage(err, "it is cut short: it has only %zu bytes", start->size);
    else if (length > SAFETENSORS_MAX_HEADER)
        error_usage(err, "its header claims %" PRIu64 " bytes, over the limit of %d", length,
                    SAFETENSORS_MAX_HEADER);
    else if (file_size != SIZE_UNKNOWN && (int64_t)length + SAFETENSORS_PREFIX > file_size)
        error_usage(
            err, "it is cut short: its header claims %" PRIu64 " bytes, but the file has %" PRId64,
            length, file_size);
    else
        return (int64_t)length + SAFETENSORS_PREFIX;
    return error_hint(err, DAMAGE_HINT);
}

static const struct dtype *find_dtype(json_object *code)
{
    for (size_t i = 0; code && i < COUNT_OF(DTYPES); i++) {
        if (text_equal(json_object_get_string(code), DTYPES[i].code))
            return &DTYPES[i];
    }
    return NULL;
}

/* Negative unless it is a whole number that can be a size. */
static int64_t size_at(json_object *list, size_t index)
{
    json_object *item = json_object_array_get_idx(list, index);
    return json_object_is_type(item, json_type_int) ? json_object_get_int64(item) : -1;
}

/* Returns what is wrong with the entry, or NULL. */
static const char *read_tensor(json_object *entry, struct tensor *tensor)
{
    const struct dtype *dtype = find_dtype(document_member(entry, "dtype", json_type_string));
    json_object *shape = document_member(entry, "shape", json_type_array);
    json_object *offsets = document_member(entry, "data_offsets", json_type_array);
    if (!dtype)
        return "has no known dtype";
    if (!shape)
        return "has no shape";
    if (!offsets || json_object_array_length(offsets) != 2)
        return "has no pair of data_offsets";

    tensor->dtype = dtype->name;
    tensor->is_plain_float = dtype->bits >= 16 && !strstr(dtype->name, "int");
    tensor->rank = json_object_array_length(shape);
    tensor->rows = tensor->rank ? size_at(shape, 0) : 1;
    tensor->elements = 1;
    for (size_t i = 0; i < tensor->rank; i++) {
        if (size_at(shape, i) < 0)
            return "has a dimension that is negative or not a whole number";
        if (__builtin_mul_overflow(tensor->elements, size_at(shape, i), &tensor->elements) ||
            tensor->elements > SAFETENSORS_MAX_ELEMENTS)
            return "has a shape that is too large to be real";
    }
    tensor->begin = size_at(offsets, 0);
    tensor->end = size_at(offsets, 1);
    if (tensor->begin < 0 || tensor->end < tensor->begin)
        return "has data_offsets that are not a range";
    int64_t bits = tensor->elements * dtype->bits;
    if (bits % 8 != 0 || bits / 8 != tensor->end - tensor->begin)
        return "has a shape and dtype that do not match its data_offsets";
    return NULL;
}

static int refuse_tensor(const char *name, const char *fault, struct error *err)
{
    error_usage(err, "the tensor %s %s", document_quoted(name).text, fault);
    return error_hint(err, DAMAGE_HINT);
}

static int by_place(const void *left, const void *right)
{
    const struct tensor *a = left;
    const struct tensor *b = right;
    if (a->begin != b->begin)
        return a->begin < b->begin ? -1 : 1;
    return (a->end > b->end) - (a->end < b->end);
}

static int check_places(struct tensors tensors, int64_t data_size, struct error *err)
{
    qsort(tensors.at, tensors.count, sizeof *tensors.at, by_place);
    int64_t end = 0;
    for (size_t i = 0; i < tensors.count; i++) {
        const struct tensor *tensor = &tensors.at[i];
        if (tensor->begin != end)
            return refuse_tensor(tensor->name,
                                 tensor->begin < end ? "overlaps another" : "has a gap before it",
                                 err);
        end = tensor->end;
    }
    if (data_size == SIZE_UNKNOWN || data_size == end)
        return 0;
    error_usage(err, "%sits header describes %" PRId64 " bytes of data, but the file has %" PRId64,
                data_size < end ? "it is cut short: " : "", end, data_size);
    return error_hint(err, DAMAGE_HINT);
}

int safetensors_parse(const struct buf *start, int64_t file_size, struct header *header,
                      struct error *err)
{
    int64_t end = safetensors_header_end(start, file_size, err);
    if (end < 0 || (size_t)end > start->size)
        return end < 0 ? -1 : error_usage(err, "it is cut short inside its header");
    header->document =
        document_parse(start->data + SAFETENSORS_PREFIX, (size_t)end - SAFETENSORS_PREFIX, err);
    if (!header->document)
        return error_context(err, "its header is damaged");

    struct tensors *tensors = &header->tensors;
    size_t entries = (size_t)json_object_object_length(header->document);
    tensors->at = calloc(entries + 1, sizeof *tensors->at);
    if (!tensors->at)
        return error_set(err, "there is no memory to read it");
    struct json_object_iter entry;
    json_object_object_foreachC(header->document, entry)
    {
        if (text_equal(entry.key, SAFETENSORS_METADATA))
            continue;
        struct tensor *tensor = &tensors->at[tensors->count++];
        tensor->name = entry.key;
        const char *fault = read_tensor(entry.val, tensor);
        if (fault)
            return refuse_tensor(entry.key, fault, err);
    }
    return check_places(*tensors, file_size == SIZE_UNKNOWN ? SIZE_UNKNOWN : file_size - end, err);
}

void safetensors_free(struct header *header)
{
    document_free(&header->document);
    free(header->tensors.at);
    header->tensors = (struct tensors){0};
}

int safetensors_read(struct arena *arena, const struct buf *start, int64_t file_size,
                     struct tensors *tensors, struct error *err)
{
    struct header header = {0};
    int result = safetensors_parse(start, file_size, &header, err);
    for (size_t i = 0; result == 0 && i < header.tensors.count; i++) {
        struct tensor tensor = header.tensors.at[i];
        tensor.name = arena_strdup(arena, tensor.name);
        tensors->at = arena_grow(arena, tensors->at, tensors->count, sizeof tensor);
        tensors->at[tensors->count++] = tensor;
    }
    safetensors_free(&header);
    return result;
}

bool safetensors_is_index(json_object *document)
{
    return json_object_object_get_ex(document, "weight_map", NULL);
}

static bool is_plain_name(const char *file)
{
    for (const char *c = file; *c; c++) {
        if ((unsigned char)*c < ' ' || *c == 0x7f)
            return false;
    }
    return *file && *file != '/' && !text_after(file, "../") && !strstr(file, "/../");
}

int safetensors_index_files(struct arena *arena, json_object *index, struct strings *files,
                            struct error *err)
{
    json_object *map = document_member(index, "weight_map", json_type_object);
    if (!map || json_object_object_length(map) == 0) {
        error_usage(err, "it has no weight_map that lists tensors");
        return error_hint(err, DAMAGE_HINT);
    }
    SCOPED_DOCUMENT seen = or_abort(json_object_new_object());
    struct json_object_iter entry;
    json_object_object_foreachC(map, entry)
    {
        const char *file = json_object_get_string(entry.val);
        if (!json_object_is_type(entry.val, json_type_string) || !is_plain_name(file))
            return refuse_tensor(entry.key, "is not in a file of the index's folder", err);
        if (json_object_object_get_ex(seen, file, NULL))
            continue;
        if (files->count == SAFETENSORS_MAX_FILES)
            return error_usage(err, "it is over the limit of %d files", SAFETENSORS_MAX_FILES);
        json_object_object_add(seen, file, NULL);
        strings_push(arena, files, arena_strdup(arena, file));
    }
    return 0;
}

static int by_name(const void *left, const void *right)
{
    return strcmp(((const struct tensor *)left)->name, ((const struct tensor *)right)->name);
}

int safetensors_check_names(struct tensors tensors, json_object *index, struct error *err)
{
    if (tensors.count == 0) {
        error_usage(err, "it holds no tensors");
        return error_hint(err, DAMAGE_HINT);
    }
    qsort(tensors.at, tensors.count, sizeof *tensors.at, by_name);
    for (size_t i = 1; i < tensors.count; i++) {
        if (by_name(&tensors.at[i - 1], &tensors.at[i]) == 0) {
            refuse_tensor(tensors.at[i].name, "is in two of the files", err);
            return error_hint(err, "name the files of one copy of the model");
        }
    }
    json_object *map = document_member(index, "weight_map", json_type_object);
    if (!map)
        return 0;
    struct json_object_iter entry;
    json_object_object_foreachC(map, entry)
    {
        if (!safetensors_find(tensors, entry.key))
            return refuse_tensor(entry.key, "is in the index, but in none of its files", err);
    }
    return 0;
}

const struct tensor *safetensors_find(struct tensors tensors, const char *name)
{
    struct tensor wanted = {.name = name};
    return bsearch(&wanted, tensors.at, tensors.count, sizeof wanted, by_name);
}
