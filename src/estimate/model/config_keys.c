#include "estimate/model/config_keys.h"

#include <inttypes.h>

struct entry {
    const char *key;    /* NULL if it is missing */
    json_object *value; /* NULL if it is missing or null */
};

static struct entry find(struct config_keys keys, const char *names)
{
    struct strings spellings = strings_split(keys.arena, names, ' ');
    for (size_t i = 0; i < spellings.count; i++) {
        json_object *value;
        if (json_object_object_get_ex(keys.object, spellings.items[i], &value))
            return (struct entry){spellings.items[i], value};
    }
    return (struct entry){0};
}

void keys_refuse(struct config_keys keys, const char *format, ...)
{
    if (*keys.err->message)
        return;
    SCOPED_BUF message = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&message, format, args);
    va_end(args);
    error_usage(keys.err, "%s", buf_text(&message));
    error_hint(keys.err, "correct the config, or give a size such as 7B");
}

static void refuse_value(struct config_keys keys, struct entry entry, const char *wanted)
{
    /* json-c clamps a longer number, and the clamped one is not what the file says. */
    int64_t number = json_object_get_int64(entry.value);
    bool is_clamped = json_object_is_type(entry.value, json_type_int) &&
                      (number == INT64_MAX || number == INT64_MIN);
    const char *text = json_object_to_json_string(entry.value);
    keys_refuse(keys, "%s is %s, but must be %s", entry.key,
                is_clamped ? "out of range" : document_quote(keys.arena, text), wanted);
}

static json_object *typed(struct config_keys keys, const char *names, json_type type,
                          const char *wanted)
{
    struct entry entry = find(keys, names);
    if (!entry.value || json_object_is_type(entry.value, type))
        return entry.value;
    refuse_value(keys, entry, wanted);
    return NULL;
}

static int64_t whole_number(struct config_keys keys, const char *names, int64_t min, int64_t max,
                            int64_t fallback)
{
    struct entry entry = find(keys, names);
    if (!entry.key || (!entry.value && min == 0))
        return fallback;
    int64_t number = json_object_get_int64(entry.value);
    if (json_object_is_type(entry.value, json_type_int) && number >= min && number <= max)
        return number;
    refuse_value(keys, entry,
                 arena_printf(keys.arena, "a whole number from %" PRId64 " to %" PRId64, min, max));
    return fallback;
}

bool keys_is_null(struct config_keys keys, const char *names)
{
    struct entry entry = find(keys, names);
    return entry.key && !entry.value;
}

int64_t keys_size(struct config_keys keys, const char *names, int64_t fallback)
{
    return whole_number(keys, names, 1, MAX_DIMENSION, fallback);
}

int64_t keys_layers(struct config_keys keys, const char *names, int64_t fallback)
{
    return whole_number(keys, names, 1, MAX_LAYERS, fallback);
}

int64_t keys_count(struct config_keys keys, const char *names, int64_t fallback)
{
    return whole_number(keys, names, 0, MAX_DIMENSION, fallback);
}

bool keys_flag(struct config_keys keys, const char *names, bool fallback)
{
    json_object *value = typed(keys, names, json_type_boolean, "true or false");
    return value ? json_object_get_boolean(value) : fallback;
}

double keys_rate(struct config_keys keys, const char *names, double fallback)
{
    struct entry entry = find(keys, names);
    if (!entry.value)
        return fallback;
    double rate = json_object_get_double(entry.value);
    bool is_number = json_object_is_type(entry.value, json_type_double) ||
                     json_object_is_type(entry.value, json_type_int);
    if (is_number && rate >= 0 && rate <= 1)
        return rate;
    refuse_value(keys, entry, "a number from 0 to 1");
    return fallback;
}

const char *keys_text(struct config_keys keys, const char *names, const char *fallback)
{
    json_object *value = typed(keys, names, json_type_string, "a string");
    return value ? document_quote(keys.arena, json_object_get_string(value)) : fallback;
}

json_object *keys_list(struct config_keys keys, const char *names)
{
    return typed(keys, names, json_type_array, "a list");
}

struct config_keys keys_section(struct config_keys keys, const char *names)
{
    keys.object = typed(keys, names, json_type_object, "an object");
    return keys;
}
