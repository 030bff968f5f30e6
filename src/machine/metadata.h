/* Reads Compute Engine's metadata server. */
#pragma once

#include "base/env.h"
#include "base/error.h"

#include <stdint.h>

#define METADATA_DEFAULT_SERVER "metadata.google.internal"
#define METADATA_DEFAULT_ADDRESS "169.254.169.254"

/* A series of questions that share one deadline. */
struct metadata {
    const char *server;
    uint64_t deadline_ms;
    bool has_failed;
    struct error failure; /* the first one */
};

struct metadata metadata_open(const char *server, int patience_ms);

/* NULL if the attribute is missing or empty, or could not be read. A busy or silent server is tried
 * again, until one attribute has failed for good. */
const char *metadata_attribute(struct arena *arena, struct metadata *metadata, const char *name);

/* One try, for a key under "instance/" that is polled. NULL unless the server answered with a
 * value. */
const char *metadata_peek(struct arena *arena, const char *server, const char *key);

/* Likewise, but the server answers only when the value changes, or after some seconds. */
const char *metadata_await_change(struct arena *arena, const char *server, const char *key);

/* Removes white space and a pair of quotes in place, and returns the new start. */
char *metadata_unquote(char *text);

/* Reads the "KEY: 'value'" lines of the tpu-env attribute. */
struct env metadata_parse_tpu_env(struct arena *arena, const char *text);

/* Reads worker-network-endpoints, whose entries are "name:id:address", "name:port" or names. */
struct strings metadata_parse_endpoints(struct arena *arena, const char *text);
