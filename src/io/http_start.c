#include "io/http_start.h"

#include "base/file.h"
#include "base/text.h"
#include "io/process.h"

#include <ctype.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_LINE = 128 << 10, MAX_HEADERS = 1000, MAX_MESSAGES = 1 << 16 };

static struct strings curl_command(struct arena *arena, const struct http_start_request *request)
{
    const char *patience = arena_printf(arena, "%d", request->patience_s);
    const char *redirects = text_after(request->url, "https:") ? "=https" : "=http,https";
    struct strings argv = {0};
    /* --disable skips the user's .curlrc, and counts only as the first option. */
    strings_extend(arena, &argv,
                   STRINGS("curl", "--disable", "--silent", "--show-error", "--globoff",
                           "--include", "--no-buffer", "--suppress-connect-headers", "--user-agent",
                           arena_printf(arena, "slicerun/%s", SLICERUN_VERSION)));
    strings_extend(arena, &argv,
                   STRINGS("--location", "--max-redirs", "10", "--proto", "=http,https",
                           "--proto-redir", redirects));
    strings_extend(
        arena, &argv,
        STRINGS("--connect-timeout", patience, "--speed-time", patience, "--speed-limit", "100"));
    if (request->token)
        strings_extend(arena, &argv, STRINGS("--header", "@-"));
    strings_extend(
        arena, &argv,
        STRINGS("--range", arena_printf(arena, "0-%zu", request->size - 1), "--url", request->url));
    return argv;
}

static bool read_head(struct arena *arena, FILE *stream, struct http_start *answer)
{
    *answer = (struct http_start){0};
    char *line = arena_array(arena, MAX_LINE, 1);
    if (!fgets(line, MAX_LINE, stream) || !text_after(line, "HTTP/") || !strchr(line, ' ') ||
        !text_to_int(arena_printf(arena, "%.3s", strchr(line, ' ') + 1), 100, 999, &answer->status))
        return false;
    for (int i = 0; i < MAX_HEADERS && fgets(line, MAX_LINE, stream); i++) {
        if (*line == '\r' || *line == '\n')
            return true;
        char *name = arena_strdup(arena, line);
        char *value = strchr(name, ':');
        if (!value)
            continue;
        *value++ = '\0';
        for (char *c = name; *c; c++)
            *c = (char)tolower((unsigned char)*c);
        env_set(arena, &answer->headers, name, text_trim(value));
    }
    return false;
}

/* curl prints the head of every answer on the way, but only the last one's body. */
static bool read_last_head(struct arena *arena, FILE *stream, struct http_start *answer)
{
    while (read_head(arena, stream, answer)) {
        bool is_redirect = answer->status / 100 == 3 && env_get(answer->headers, "location");
        if (answer->status >= 200 && !is_redirect)
            return true;
    }
    return false;
}

static int64_t stated_size(const struct http_start *answer)
{
    const char *range = env_get(answer->headers, "content-range");
    const char *size = answer->status == 200 ? env_get(answer->headers, "content-length") : NULL;
    if (answer->status != 200 && range && strchr(range, '/'))
        size = strchr(range, '/') + 1;
    return size && isdigit((unsigned char)*size) ? strtoll(size, NULL, 10) : -1;
}

/* Returns whether all that is wanted has come, so that how curl ends does not matter. */
static bool read_body(FILE *stream, size_t wanted, struct buf *body)
{
    while (body->size < wanted) {
        char chunk[16384];
        size_t left = wanted - body->size;
        size_t got = fread(chunk, 1, left < sizeof chunk ? left : sizeof chunk, stream);
        if (got == 0 || body->failed)
            return false;
        buf_append(body, chunk, got);
    }
    return true;
}

static int curl_failed(int messages_fd, struct error *err)
{
    SCOPED_BUF messages = {0};
    lseek(messages_fd, 0, SEEK_SET);
    fd_read_all(messages_fd, MAX_MESSAGES, &messages);
    const char *text = buf_text(&messages);
    if (!*text)
        return error_set(err, "its answer is not valid HTTP");
    return error_set(err, "%.*s", (int)strcspn(text, "\n"), text);
}

/* Returns the stream of curl's output, or NULL. */
static FILE *start_curl(struct arena *arena, const struct http_start_request *request,
                        int messages_fd, pid_t *pid, struct error *err)
{
    SCOPED_BUF header = {0};
    if (request->token)
        buf_printf(&header, "Authorization: Bearer %s\n", request->token);
    SCOPED_FD input = fd_from_bytes(&header);
    int output[2];
    if (input < 0 || messages_fd < 0 || pipe2(output, O_CLOEXEC) < 0) {
        error_errno(err, "cannot run curl");
        return NULL;
    }
    int fds[] = {input, output[1], messages_fd};
    *pid = process_spawn(&(struct spawn){.argv = curl_command(arena, request),
                                         .fds = fds,
                                         .fd_count = COUNT_OF(fds),
                                         .signal_if_orphaned = SIGKILL},
                         err);
    close(output[1]);
    if (*pid > 0)
        return or_abort(fdopen(output[0], "r"));
    close(output[0]);
    error_hint(err, "install curl, for example with `sudo apt install curl`");
    return NULL;
}

int http_get_start(struct arena *arena, const struct http_start_request *request,
                   struct http_start *answer, struct buf *body, struct error *err)
{
    SCOPED_FD messages = fd_from_bytes(&(struct buf){0});
    pid_t pid;
    FILE *stream = start_curl(arena, request, messages, &pid, err);
    if (!stream)
        return -1;
    buf_truncate(body, 0);
    bool has_head = read_last_head(arena, stream, answer);
    bool has_file = answer->status == 200 || answer->status == 206;
    bool has_enough = has_head && (!has_file || read_body(stream, request->size, body));
    if (!feof(stream))
        kill(pid, SIGKILL);
    fclose(stream);
    bool has_ended_well = process_wait(pid) == 0;
    if (!has_head || (!has_enough && !has_ended_well))
        return curl_failed(messages, err);
    answer->file_size = stated_size(answer);
    return 0;
}
