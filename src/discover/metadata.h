/* Reads Compute Engine's metadata server. */
#pragma once

#include "base/env.h"
#include "base/error.h"

#define METADATA_DEFAULT_SERVER "metadata.google.internal"

/* `key` is relative to "instance/". `*value` is NULL if the server has no such key. A busy
 * server is tried again; the whole call takes at most ten seconds. */
int metadata_get(struct arena *arena, const char *server, const char *key, const char **value,
                 struct error *err);

/* One try, for a key that is polled. NULL unless the server answered with a value. */
const char *metadata_peek(struct arena *arena, const char *server, const char *key);

/* Reads the "KEY: 'value'" lines of the tpu-env attribute. */
struct env metadata_parse_tpu_env(struct arena *arena, const char *text);

/* Reads worker-network-endpoints, whose entries are "name:id:address" or bare names. */
struct strings metadata_parse_endpoints(struct arena *arena, const char *text);
