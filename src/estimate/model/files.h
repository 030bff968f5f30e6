/* A model's files, read alike from a folder and from the Hub. No weights are read. */
#pragma once

#include "estimate/model/hub.h"
#include "weights/safetensors.h"

struct model_files {
    struct arena *arena;
    const char *folder;          /* "" if the names are paths */
    const struct hub_model *hub; /* if there is no folder */
    const char *part;            /* a folder within either, or NULL */
};

/* A file's path or address. */
const char *model_files_place(struct model_files files, const char *name);

/* These return 1, 0 if there is no such file, or -1. */
int model_files_start(struct model_files files, const char *name, size_t size, struct buf *bytes,
                      int64_t *file_size, struct error *err);
int model_files_document(struct model_files files, const char *name, json_object **document,
                         struct error *err);
int model_files_header(struct model_files files, const char *name, struct tensors *tensors,
                       struct error *err);

/* The headers of files that must all be there. */
int model_files_headers(struct model_files files, struct strings names, struct tensors *tensors,
                        struct error *err);
