/* The header of a safetensors file, and the index of a model that is stored in several.
 *
 * A file is the header's length in eight bytes, the header in JSON, and then the tensors' data. */
#pragma once

#include "weights/document.h"

#include <stdint.h>

enum { SAFETENSORS_PREFIX = 8, SAFETENSORS_MAX_HEADER = 100000000, SAFETENSORS_MAX_FILES = 10000 };
#define SAFETENSORS_MAX_ELEMENTS INT64_C(1000000000000000)

#define SAFETENSORS_METADATA "__metadata__"
#define SIZE_UNKNOWN INT64_C(-1)

struct tensor {
    const char *name;
    const char *dtype;   /* by PyTorch's name */
    bool is_plain_float; /* of 16 bits or more, so not quantized */
    size_t rank;
    int64_t rows; /* the first dimension */
    int64_t elements;
    int64_t begin, end; /* of its bytes, counted from the end of the header */
};

struct tensors {
    struct tensor *at;
    size_t count;
};

/* From a file's first bytes, how many must be read to have the whole header; or -1. */
int64_t safetensors_header_end(const struct buf *start, int64_t file_size, struct error *err);

struct header {
    json_object *document;
    struct tensors tensors; /* whose names lie in the document */
};

/* Fails unless the tensors account for every byte of the file. It uses no arena, and so never
 * aborts. Start from a zeroed header, and free it even after a failure. */
int safetensors_parse(const struct buf *start, int64_t file_size, struct header *header,
                      struct error *err);
void safetensors_free(struct header *header);

/* The same, but it adds the tensors to a list. */
int safetensors_read(struct arena *arena, const struct buf *start, int64_t file_size,
                     struct tensors *tensors, struct error *err);

bool safetensors_is_index(json_object *document);

/* The files that an index names, each once. None lies outside the index's folder. */
int safetensors_index_files(struct arena *arena, json_object *index, struct strings *files,
                            struct error *err);

/* Sorts by name. Fails if a name occurs twice, or if one in the index (or NULL) is missing. */
int safetensors_check_names(struct tensors tensors, json_object *index, struct error *err);

/* Among tensors that have been sorted so; NULL if there is no such. */
const struct tensor *safetensors_find(struct tensors tensors, const char *name);
