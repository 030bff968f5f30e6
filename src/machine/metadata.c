#include "machine/metadata.h"

#include "base/decode.h"
#include "base/text.h"
#include "base/timeouts.h"
#include "io/http_direct.h"
#include "io/loop.h"

#include <string.h>
#include <unistd.h>

enum {
    ATTEMPTS = 6,
    FIRST_PAUSE_MS = 100,
    RESERVE_MS = 2000,      /* retries leave this for the keys that stand in for a failed one */
    MAX_TPU_ENV_KEYS = 1000 /* a real one has about forty */
};

static int fetch(const char *server, const char *key, int timeout_ms, struct buf *body,
                 struct error *err)
{
    SCOPED_ARENA arena = {0};
    struct http_request request = {
        .url = arena_printf(&arena, "http://%s/computeMetadata/v1/instance/%s", server, key),
        .header = "Metadata-Flavor: Google",
        .timeout_ms = timeout_ms,
    };
    return http_get_direct(&request, body, err);
}

static const char *try_once(struct arena *arena, const char *server, const char *key,
                            int timeout_ms)
{
    SCOPED_BUF body = {0};
    struct error ignored;
    int status = fetch(server, key, timeout_ms, &body, &ignored);
    return status == 200 ? text_trim(arena_copy_buf(arena, &body)) : NULL;
}

const char *metadata_peek(struct arena *arena, const char *server, const char *key)
{
    return try_once(arena, server, key, METADATA_PEEK_MS);
}

const char *metadata_await_change(struct arena *arena, const char *server, const char *key)
{
    const char *query =
        arena_printf(arena, "%s?wait_for_change=true&timeout_sec=%d", key, METADATA_WAIT_SECONDS);
    return try_once(arena, server, query, METADATA_WAIT_SECONDS * 1000 + METADATA_PEEK_MS);
}

struct metadata metadata_open(const char *server, int patience_ms)
{
    return (struct metadata){.server = server,
                             .deadline_ms = loop_now_ms() + (uint64_t)patience_ms};
}

static int time_left_ms(const struct metadata *metadata)
{
    uint64_t now_ms = loop_now_ms();
    return now_ms < metadata->deadline_ms ? (int)(metadata->deadline_ms - now_ms) : 0;
}

static int fetch_patiently(const struct metadata *metadata, const char *key, struct buf *body,
                           struct error *err)
{
    int status = error_set(err, "it was too slow");
    int allowed_ms = time_left_ms(metadata);
    for (int attempt = 1; allowed_ms > 0; attempt++) {
        status =
            fetch(metadata->server, key,
                  allowed_ms < METADATA_ATTEMPT_MS ? allowed_ms : METADATA_ATTEMPT_MS, body, err);
        bool may_pass = status < 0 || status == 408 || status == 429 || status >= 500;
        if (!may_pass || attempt == ATTEMPTS || metadata->has_failed)
            break;
        int pause_ms = FIRST_PAUSE_MS << (attempt - 1);
        allowed_ms = time_left_ms(metadata) - pause_ms - RESERVE_MS;
        if (allowed_ms > 0)
            usleep((useconds_t)pause_ms * 1000);
    }
    return status;
}

static int read_value(struct arena *arena, const struct metadata *metadata, const char *key,
                      const char **value, struct error *err)
{
    SCOPED_BUF body = {0};
    int status = fetch_patiently(metadata, key, &body, err);
    if (status < 0)
        return -1;
    if (status == 404)
        return 0;
    if (status != 200)
        return error_set(err, "it answered with status %d", status);
    SCOPED_BUF text = {0};
    if (!decode_text(buf_text(&body), body.size, &text))
        return error_set(err, "its answer is not text");
    const char *trimmed = text_trim(arena_copy_buf(arena, &text));
    if (*trimmed == '<')
        return error_set(err, "it answered with a web page, as a proxy or a firewall would");
    *value = *trimmed ? trimmed : NULL;
    return 0;
}

const char *metadata_attribute(struct arena *arena, struct metadata *metadata, const char *name)
{
    const char *value = NULL;
    const char *key = arena_printf(arena, "attributes/%s", name);
    struct error err;
    if (read_value(arena, metadata, key, &value, &err) < 0 && !metadata->has_failed) {
        error_context(&err, "cannot read %s from the metadata server at %s", name,
                      metadata->server);
        metadata->has_failed = true;
        metadata->failure = err;
    }
    return value;
}

char *metadata_unquote(char *text)
{
    text = text_trim(text);
    size_t size = strlen(text);
    if (size < 2 || (*text != '\'' && *text != '"') || text[size - 1] != *text)
        return text;
    text[size - 1] = '\0';
    return text_trim(text + 1);
}

struct env metadata_parse_tpu_env(struct arena *arena, const char *text)
{
    struct env values = {0};
    struct strings lines = strings_split(arena, text, '\n');
    for (size_t i = 0; i < lines.count && values.count < MAX_TPU_ENV_KEYS; i++) {
        char *line = arena_strdup(arena, lines.items[i]);
        char *colon = strchr(line, ':');
        if (colon) {
            *colon = '\0';
            env_set(arena, &values, text_trim(line), metadata_unquote(colon + 1));
        }
    }
    return values;
}

struct strings metadata_parse_endpoints(struct arena *arena, const char *text)
{
    struct strings entries = strings_split(arena, text, ',');
    struct strings hosts = {0};
    for (size_t i = 0; i < entries.count; i++) {
        const char *entry = entries.items[i];
        const char *first_colon = strchrnul(entry, ':');
        const char *second_colon = *first_colon ? strchr(first_colon + 1, ':') : NULL;
        if (second_colon)
            strings_push(arena, &hosts, second_colon + 1);
        else if (strpbrk(entry, " \t\n")) /* a sentence stays whole, for the message */
            strings_push(arena, &hosts, entry);
        else if (*entry)
            strings_push(arena, &hosts, arena_strndup(arena, entry, (size_t)(first_colon - entry)));
    }
    return hosts;
}
