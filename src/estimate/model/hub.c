#include "estimate/model/hub.h"

#include "base/decode.h"
#include "base/file.h"
#include "base/text.h"
#include "base/timeouts.h"
#include "io/http_start.h"
#include "weights/document.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#define DEFAULT_ENDPOINT "https://huggingface.co"
#define OTHER_WAYS "give the model's folder, its config.json or a size such as 7B"

enum { MAX_NAME = 200, MAX_SMALL_FILE = 1 << 16 };

struct token {
    const char *value; /* or NULL */
    const char *source;
};

static bool is_name_part(const char *text)
{
    for (const char *c = text; *c; c++) {
        if (!isalnum((unsigned char)*c) && !strchr("._-", *c))
            return false;
    }
    return *text && *text != '.' && *text != '-' && !strstr(text, "..") && !strstr(text, "--");
}

static bool is_revision(const char *text)
{
    for (const char *c = text; *c; c++) {
        if ((unsigned char)*c <= ' ' || *c == 0x7f)
            return false;
    }
    return *text && *text != '/' && *text != '.' && !strstr(text, "..");
}

bool hub_parse_name(struct arena *arena, const char *text, struct env env, struct hub_model *model)
{
    size_t length = strcspn(text, "@");
    *model = (struct hub_model){.repository = arena_strndup(arena, text, length),
                                .revision = text[length] ? text + length + 1 : "main",
                                .env = env};
    const char *slash = strchr(model->repository, '/');
    if (slash && !is_name_part(arena_strndup(arena, text, (size_t)(slash - model->repository))))
        return false;
    return length <= MAX_NAME && is_name_part(slash ? slash + 1 : model->repository) &&
           is_revision(model->revision);
}

/* Expands ~, $NAME and ${NAME} as the Hub's client does, for values that no shell has seen. */
static const char *expand(struct arena *arena, struct env env, const char *path)
{
    SCOPED_BUF out = {0};
    if (path[0] == '~' && (path[1] == '/' || !path[1]) && env_get(env, "HOME")) {
        buf_puts(&out, env_get(env, "HOME"));
        path++;
    }
    while (*path) {
        bool is_braced = text_after(path, "${") != NULL;
        const char *name = path + 1 + is_braced;
        size_t length = 0;
        while (*path == '$' && (isalnum((unsigned char)name[length]) || name[length] == '_'))
            length++;
        const char *value = length ? env_get(env, arena_strndup(arena, name, length)) : NULL;
        if (value && (!is_braced || name[length] == '}')) {
            buf_puts(&out, value);
            path = name + length + is_braced;
        } else {
            buf_putc(&out, *path++);
        }
    }
    return arena_copy_buf(arena, &out);
}

static const char *in_home(struct arena *arena, struct env env, const char *name)
{
    return arena_printf(arena, "%s/%s", env_hf_home(arena, env), name);
}

const char *hub_cache_folder(struct arena *arena, struct env env)
{
    const char *folder = env_get(env, "HF_HUB_CACHE");
    if (!folder)
        folder = env_get(env, "HUGGINGFACE_HUB_CACHE");
    return expand(arena, env, folder ? folder : in_home(arena, env, "hub"));
}

/* The trimmed text of a small file, or NULL. */
static const char *read_word(struct arena *arena, const char *path)
{
    SCOPED_BUF bytes = {0};
    SCOPED_BUF text = {0};
    struct error ignored;
    if (!file_is_regular(path) || file_read(path, MAX_SMALL_FILE, &bytes, &ignored) < 0 ||
        !decode_text(buf_text(&bytes), bytes.size, &text))
        return NULL;
    return text_trim(arena_copy_buf(arena, &text));
}

const char *hub_cached_snapshot(struct arena *arena, const struct hub_model *model)
{
    const char *name = strings_join(arena, strings_split(arena, model->repository, '/'), "--");
    const char *folder =
        arena_printf(arena, "%s/models--%s", hub_cache_folder(arena, model->env), name);
    const char *commit =
        read_word(arena, arena_printf(arena, "%s/refs/%s", folder, model->revision));
    if (!commit)
        commit = model->revision;
    const char *snapshot = arena_printf(arena, "%s/snapshots/%s", folder, commit);
    return is_name_part(commit) && file_is_folder(snapshot) ? snapshot : NULL;
}

static bool is_on(struct env env, const char *variable)
{
    const char *value = env_get(env, variable);
    return value && (text_equal(value, "1") || strcasecmp(value, "on") == 0 ||
                     strcasecmp(value, "yes") == 0 || strcasecmp(value, "true") == 0);
}

const char *hub_offline_variable(struct env env)
{
    const char *variable =
        env_get(env, "HF_HUB_OFFLINE") ? "HF_HUB_OFFLINE" : "TRANSFORMERS_OFFLINE";
    return is_on(env, variable) ? variable : NULL;
}

static int find_token(struct arena *arena, struct env env, struct token *token, struct error *err)
{
    *token = (struct token){0};
    if (is_on(env, "HF_HUB_DISABLE_IMPLICIT_TOKEN"))
        return 0;
    token->source = env_get(env, "HF_TOKEN") ? "HF_TOKEN" : "HUGGING_FACE_HUB_TOKEN";
    const char *value = env_get(env, token->source);
    if (value)
        value = text_trim(arena_strdup(arena, value));
    if (text_is_empty(value)) {
        const char *path = env_get(env, "HF_TOKEN_PATH");
        token->source = expand(arena, env, path ? path : in_home(arena, env, "token"));
        value = read_word(arena, token->source);
    }
    for (const char *c = value; c && *c; c++) {
        if (!isgraph((unsigned char)*c)) {
            error_usage(err, "the token in %s is not one word of printable characters",
                        token->source);
            return error_hint(err, "copy the token again, or run `hf auth login`");
        }
    }
    token->value = text_is_empty(value) ? NULL : value;
    return 0;
}

static void put_encoded(struct buf *url, const char *text, const char *kept)
{
    for (const char *c = text; *c; c++) {
        if (isalnum((unsigned char)*c) || strchr(kept, *c))
            buf_putc(url, *c);
        else
            buf_printf(url, "%%%02X", (unsigned char)*c);
    }
}

static const char *file_url(struct arena *arena, const struct hub_model *model, const char *file)
{
    const char *endpoint = env_get(model->env, "HF_ENDPOINT");
    SCOPED_BUF url = {0};
    buf_puts(&url, endpoint ? endpoint : DEFAULT_ENDPOINT);
    while (text_ends_with(buf_text(&url), "/"))
        buf_truncate(&url, url.size - 1);
    buf_printf(&url, "/%s/resolve/", model->repository);
    put_encoded(&url, model->revision, "._-");
    buf_putc(&url, '/');
    put_encoded(&url, file, "._-/");
    return arena_copy_buf(arena, &url);
}

const char *hub_address(struct arena *arena, const struct hub_model *model, const char *file)
{
    const char *url = file_url(arena, model, file);
    const char *host = strstr(url, "://") ? strstr(url, "://") + 3 : url;
    const char *at = memrchr(host, '@', strcspn(host, "/"));
    return at ? arena_printf(arena, "%.*s%s", (int)(host - url), url, at + 1) : url;
}

static int refuse_gated(const struct hub_model *model, struct token token, struct error *err)
{
    if (!token.value) {
        error_usage(err, "%s is gated, and no token was found", model->repository);
        return error_hint(err, "accept its terms on its page, then set HF_TOKEN or run `hf auth "
                               "login`; or give a size such as 7B");
    }
    error_usage(err, "%s is gated, and the token in %s has no access to it", model->repository,
                token.source);
    return error_hint(err, "accept its terms on its page with that token's account, or give a size "
                           "such as 7B");
}

static int refuse(struct arena *arena, const struct hub_model *model, const char *file,
                  struct token token, const struct http_start *answer, struct error *err)
{
    const char *code = env_get(answer->headers, "x-error-code");
    const char *reason = env_get(answer->headers, "x-error-message");
    if (text_equal(code, "GatedRepo"))
        return refuse_gated(model, token, err);
    if (text_equal(code, "RevisionNotFound")) {
        error_usage(err, "%s has no revision %s", model->repository, model->revision);
        return error_hint(err, "put a branch, a tag or a commit after the @");
    }
    if (answer->status == 401 && token.value && !text_equal(code, "RepoNotFound")) {
        error_usage(err, "the Hub does not accept the token in %s", token.source);
        return error_hint(err, "replace it, or remove it if the model is public");
    }
    /* Without a token, the Hub answers alike for a missing model and a private one. */
    if (answer->status == 401 || text_equal(code, "RepoNotFound")) {
        error_usage(err, "%s is not a file or folder here, and the Hub shows no such model",
                    model->repository);
        return error_hint(err, "check the spelling; for a private model, set HF_TOKEN to a token "
                               "that may read it");
    }
    error_set(err, "the Hub answered with status %d for %s%s%s", answer->status,
              hub_address(arena, model, file), reason ? ": " : "",
              reason ? document_quote(arena, reason) : "");
    if (answer->status == 429 || answer->status >= 500)
        return error_hint(err, "try again later, or " OTHER_WAYS);
    return error_hint(err, "check the name, HF_TOKEN and HF_ENDPOINT, or " OTHER_WAYS);
}

int hub_read(struct arena *arena, const struct hub_model *model, const char *file, size_t size,
             struct buf *bytes, int64_t *file_size, struct error *err)
{
    struct token token;
    if (find_token(arena, model->env, &token, err) < 0)
        return -1;
    struct http_start_request request = {.url = file_url(arena, model, file),
                                         .token = token.value,
                                         .size = size,
                                         .patience_s = HUB_PATIENCE_SECONDS};
    const char *patience = env_get(model->env, "HF_HUB_DOWNLOAD_TIMEOUT");
    if (patience)
        text_to_int(patience, 1, 86400, &request.patience_s);

    struct http_start answer;
    *err->hint = '\0';
    if (http_get_start(arena, &request, &answer, bytes, err) < 0) {
        error_context(err, "cannot fetch %s", hub_address(arena, model, file));
        return *err->hint ? -1
                          : error_hint(err, "check the network and HF_ENDPOINT, or " OTHER_WAYS);
    }
    /* Only an empty file has no range that starts at 0. */
    *file_size = answer.status == 416 ? 0 : answer.file_size;
    if (answer.status == 200 || answer.status == 206 || answer.status == 416)
        return 1;
    const char *code = env_get(answer.headers, "x-error-code");
    if (answer.status == 404 && (!code || text_equal(code, "EntryNotFound")))
        return 0;
    return refuse(arena, model, file, token, &answer, err);
}
