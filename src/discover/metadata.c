#include "discover/metadata.h"

#include "base/text.h"
#include "io/http_direct.h"

#include <string.h>
#include <unistd.h>

enum { ATTEMPTS = 4, TIMEOUT_SECONDS = 2, FIRST_PAUSE_US = 100000 };

static struct http_request request_for(struct arena *arena, const char *server, const char *key)
{
    return (struct http_request){
        .url = arena_printf(arena, "http://%s/computeMetadata/v1/instance/%s", server, key),
        .header = "Metadata-Flavor: Google",
        .timeout_seconds = TIMEOUT_SECONDS,
        .bypasses_proxy = true,
    };
}

const char *metadata_peek(struct arena *arena, const char *server, const char *key)
{
    struct http_request request = request_for(arena, server, key);
    SCOPED_BUF body = {0};
    struct error ignored;
    int status = http_is_direct(request.url) ? http_get_direct(&request, &body)
                                             : http_get(&request, &body, &ignored);
    return status == 200 ? text_trim(arena_copy_buf(arena, &body)) : NULL;
}

int metadata_get(struct arena *arena, const char *server, const char *key, const char **value,
                 struct error *err)
{
    struct http_request request = request_for(arena, server, key);
    SCOPED_BUF body = {0};
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        if (attempt > 0)
            usleep((useconds_t)FIRST_PAUSE_US << (attempt - 1));
        int status = http_get(&request, &body, err);
        if (status == 200 || status == 404) {
            *value = status == 200 ? text_trim(arena_copy_buf(arena, &body)) : NULL;
            return 0;
        }
        if (status > 0)
            error_set(err, "it answered with status %d", status);
        if (status > 0 && status != 429 && status < 500)
            break;
    }
    error_context(err, "cannot read %s from the metadata server at %s", key, server);
    if (!*err->hint) {
        error_hint(err, "to do without it, set TPU_SKIP_MDS_QUERY=1 and TPU_ACCELERATOR_TYPE, and "
                        "on a pod TPU_WORKER_HOSTNAMES and TPU_WORKER_ID");
    }
    return -1;
}

static char *unquote(char *text)
{
    size_t size = strlen(text);
    if (size < 2 || (*text != '\'' && *text != '"') || text[size - 1] != *text)
        return text;
    text[size - 1] = '\0';
    return text + 1;
}

struct env metadata_parse_tpu_env(struct arena *arena, const char *text)
{
    struct env values = {0};
    struct strings lines = strings_split(arena, text, '\n');
    for (size_t i = 0; i < lines.count; i++) {
        char *line = arena_strdup(arena, lines.items[i]);
        char *colon = strchr(line, ':');
        if (colon) {
            *colon = '\0';
            env_set(arena, &values, text_trim(line), unquote(text_trim(colon + 1)));
        }
    }
    return values;
}

struct strings metadata_parse_endpoints(struct arena *arena, const char *text)
{
    struct strings entries = strings_split(arena, text, ',');
    struct strings hosts = {0};
    for (size_t i = 0; i < entries.count; i++) {
        struct strings parts = strings_split(arena, entries.items[i], ':');
        if (parts.count > 0)
            strings_push(arena, &hosts, parts.items[parts.count >= 3 ? 2 : 0]);
    }
    return hosts;
}
