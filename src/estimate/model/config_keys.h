/* Typed values from one object of a config.json.
 *
 * `names` lists a key's spellings with spaces between them, and the first that is present counts.
 * A bad value sets the error and reads as the fallback, so a caller reads all and checks once. */
#pragma once

#include "weights/document.h"

#include <stdint.h>

enum { MAX_DIMENSION = 1 << 30, MAX_LAYERS = 100000 };

struct config_keys {
    struct arena *arena;
    json_object *object; /* NULL reads as empty */
    struct error *err;   /* keeps the first fault; its message must start out empty */
};

bool keys_is_null(struct config_keys keys, const char *names);

/* At least 1, and never null. */
int64_t keys_size(struct config_keys keys, const char *names, int64_t fallback);
int64_t keys_layers(struct config_keys keys, const char *names, int64_t fallback);

/* In the rest, null reads as the fallback. This one may be 0. */
int64_t keys_count(struct config_keys keys, const char *names, int64_t fallback);
bool keys_flag(struct config_keys keys, const char *names, bool fallback);
double keys_rate(struct config_keys keys, const char *names, double fallback);
const char *keys_text(struct config_keys keys, const char *names, const char *fallback);
json_object *keys_list(struct config_keys keys, const char *names);
struct config_keys keys_section(struct config_keys keys, const char *names);

void keys_refuse(struct config_keys keys, const char *format, ...) PRINTF_LIKE(2);
