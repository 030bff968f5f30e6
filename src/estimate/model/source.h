/* Finds the model that a user names, and reads its config and its tensor headers. */
#pragma once

#include "base/env.h"
#include "base/error.h"
#include "estimate/model/model.h"

struct model_request {
    /* A folder, a config, a safetensors file or index, a size such as 7B, or a name on the Hub. */
    const char *name;
    struct strings more_files; /* further safetensors files of the same model */
    struct env env;
    bool avoids_network;
    const char *python; /* whose Transformers may be asked, or NULL */
    bool is_adapted;    /* it is the base of an adapter, and so cannot be one */
};

int model_resolve(struct arena *arena, const struct model_request *request, struct model *model,
                  struct error *err);
