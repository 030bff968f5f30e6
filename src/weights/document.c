#include "weights/document.h"

#include "base/decode.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

/* A value takes up to 800 bytes once parsed, so a limit on the text's size would not do. */
enum { MAX_VALUES = 2000000, MAX_DEPTH = 64, MAX_QUOTE = 120 };

void document_free(json_object **document)
{
    json_object_put(*document);
    *document = NULL;
}

static bool begins_with(const char *bytes, size_t size, const char *mark)
{
    return size >= strlen(mark) && strncasecmp(bytes, mark, strlen(mark)) == 0;
}

int document_refuse_stand_in(const char *bytes, size_t size, struct error *err)
{
    /* No mark is longer than the eight bytes that are read first of a safetensors file. */
    static const struct {
        const char *mark, *what, *hint;
    } STAND_INS[] = {
        {"version ", "a Git LFS pointer, not the file itself",
         "run `git lfs pull` in its folder, or give the model's name on the Hub"},
        {"<!DOCTYP", "a web page", "download the raw file, or give the model's name on the Hub"},
        {"<html", "a web page", "download the raw file, or give the model's name on the Hub"},
        {"GGUF", "a GGUF file", "give the model that it was made from, or a size such as 7B"},
        {"PK\3\4", "a zip archive, such as torch.save writes",
         "give the model's folder, its config.json, or a size such as 7B"},
    };
    for (size_t i = 0; i < COUNT_OF(STAND_INS); i++) {
        if (begins_with(bytes, size, STAND_INS[i].mark)) {
            error_usage(err, "it is %s", STAND_INS[i].what);
            return error_hint(err, "%s", STAND_INS[i].hint);
        }
    }
    return 0;
}

static size_t count_of_any(const char *text, size_t size, const char *characters)
{
    bool is_wanted[256] = {0};
    for (const char *c = characters; *c; c++)
        is_wanted[(unsigned char)*c] = true;
    size_t count = 0;
    for (size_t i = 0; i < size; i++)
        count += is_wanted[(unsigned char)text[i]];
    return count;
}

json_object *document_parse(const char *text, size_t size, struct error *err)
{
    if (size > INT32_MAX || count_of_any(text, size, "{[,") > MAX_VALUES) {
        error_usage(err, "its JSON is over the limit of %d values", MAX_VALUES);
        error_hint(err, "give the model's config.json, or a size such as 7B");
        return NULL;
    }
    json_tokener *tokener = json_tokener_new_ex(MAX_DEPTH);
    if (!tokener) {
        error_set(err, "there is no memory to read it");
        return NULL;
    }
    json_object *root = json_tokener_parse_ex(tokener, text, (int)size);
    enum json_tokener_error fault = json_tokener_get_error(tokener);
    size_t end = json_tokener_get_parse_end(tokener);
    json_tokener_free(tokener);
    if (json_object_is_type(root, json_type_object) && end == size)
        return root;

    size_t line = 1 + count_of_any(text, end < size ? end : size, "\n");
    if (fault == json_tokener_continue)
        error_usage(err, "%s", size ? "its JSON is cut short" : "it is empty");
    else if (fault != json_tokener_success)
        error_usage(err, "line %zu is not valid JSON (%s)", line, json_tokener_error_desc(fault));
    else if (json_object_is_type(root, json_type_object))
        error_usage(err, "line %zu has text after the end of the JSON", line);
    else
        error_usage(err, "its JSON is not an object");
    error_hint(err, "download or save the file again");
    json_object_put(root);
    return NULL;
}

json_object *document_from_file(const struct buf *bytes, struct error *err)
{
    if (document_refuse_stand_in(buf_text(bytes), bytes->size, err) < 0)
        return NULL;
    SCOPED_BUF text = {0};
    if (!decode_text(buf_text(bytes), bytes->size, &text)) {
        error_usage(err, "it is not a text file");
        error_hint(err, "give the model's folder, its config.json or its safetensors files");
        return NULL;
    }
    return document_parse(buf_text(&text), text.size, err);
}

json_object *document_member(json_object *object, const char *key, json_type type)
{
    json_object *member = NULL;
    json_object_object_get_ex(object, key, &member);
    return json_object_is_type(member, type) ? member : NULL;
}

struct quote document_quoted(const char *text)
{
    bool is_long = strnlen(text, MAX_QUOTE + 1) > MAX_QUOTE;
    struct quote copy;
    snprintf(copy.text, sizeof copy.text, "%.*s%s", MAX_QUOTE, text, is_long ? "..." : "");
    for (char *c = copy.text; *c; c++) {
        if (*c < ' ' || *c > '~')
            *c = '?';
    }
    return copy;
}

const char *document_quote(struct arena *arena, const char *text)
{
    return arena_strdup(arena, document_quoted(text).text);
}
