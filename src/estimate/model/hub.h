/* A model on the Hugging Face Hub, found through the same variables and cache as its client's. */
#pragma once

#include "base/env.h"
#include "base/error.h"

#include <stdint.h>

struct hub_model {
    const char *repository;
    const char *revision;
    struct env env;
};

/* False unless the text is [OWNER/]NAME[@REVISION]. */
bool hub_parse_name(struct arena *arena, const char *text, struct env env, struct hub_model *model);

const char *hub_cache_folder(struct arena *arena, struct env env);

/* The folder of that revision in the cache, or NULL. It may hold only some of the files. */
const char *hub_cached_snapshot(struct arena *arena, const struct hub_model *model);

/* The variable that forbids using the network, or NULL. */
const char *hub_offline_variable(struct env env);

/* A file's address for messages, without any password in the endpoint. */
const char *hub_address(struct arena *arena, const struct hub_model *model, const char *file);

/* Fetches a file's first `size` bytes. Returns 1, 0 if the model has no such file, or -1. */
int hub_read(struct arena *arena, const struct hub_model *model, const char *file, size_t size,
             struct buf *bytes, int64_t *file_size, struct error *err);
