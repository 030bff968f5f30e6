/* The JSON in a model's files, which may be damaged or may not be JSON at all. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#include <json-c/json.h>

#define SCOPED_DOCUMENT SCOPED(document_free) json_object *

void document_free(json_object **document);

/* Both return an object, or NULL. The first takes a text file as any editor saves it. */
json_object *document_from_file(const struct buf *bytes, struct error *err);
json_object *document_parse(const char *text, size_t size, struct error *err);

/* Fails if the bytes begin like something that often stands in for a model's file. */
int document_refuse_stand_in(const char *bytes, size_t size, struct error *err);

/* The member, or NULL if it is missing, has another type, or `object` is not an object. */
json_object *document_member(json_object *object, const char *key, json_type type);

/* A short copy in printable ASCII, fit for a message. */
struct quote {
    char text[124];
};

struct quote document_quoted(const char *text);
const char *document_quote(struct arena *arena, const char *text);
