#include "io/http_direct.h"

#include "base/file.h"
#include "base/text.h"
#include "io/loop.h"
#include "io/process.h"
#include "wire/wire.h"

#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { HTTP_PORT = 80, STATUS_DIGITS = 3 };

struct location {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } address;
    const char *host;
    const char *path;
};

static bool parse_address(const char *text, int port, struct location *at)
{
    at->address.v6 =
        (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons((uint16_t)port)};
    if (inet_pton(AF_INET6, text, &at->address.v6.sin6_addr) == 1)
        return true;
    at->address.v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
    return inet_pton(AF_INET, text_equal(text, "localhost") ? "127.0.0.1" : text,
                     &at->address.v4.sin_addr) == 1;
}

/* A static program cannot load the system's resolver, so getent asks it. */
static const char *resolve(struct arena *arena, const char *table, const char *name, int timeout_ms)
{
    SCOPED_BUF out = {0};
    struct error ignored;
    process_ask(STRINGS("getent", table, "--", name), (struct env){0}, timeout_ms, &out, NULL,
                &ignored);
    return arena_strndup(arena, buf_text(&out), strcspn(buf_text(&out), " "));
}

static bool locate(struct arena *arena, const struct http_request *request, struct location *at)
{
    const char *rest = text_after(request->url, "http://");
    at->path = rest ? strchr(rest, '/') : NULL;
    if (!at->path)
        return false;
    at->host = arena_strndup(arena, rest, (size_t)(at->path - rest));
    bool is_bracketed = *at->host == '[';
    const char *start = at->host + is_bracketed;
    const char *end = strchrnul(start, is_bracketed ? ']' : ':');
    const char *colon = strchr(end, ':');
    int port = HTTP_PORT;
    if (colon && !text_to_int(colon + 1, 1, UINT16_MAX, &port))
        return false;
    const char *name = arena_strndup(arena, start, (size_t)(end - start));
    return parse_address(name, port, at) ||
           parse_address(resolve(arena, "ahostsv4", name, request->timeout_ms / 2), port, at) ||
           parse_address(resolve(arena, "hosts", name, request->timeout_ms / 2), port, at);
}

/* False with errno set. */
static bool await(int fd, short events, uint64_t deadline_ms)
{
    struct pollfd wanted = {.fd = fd, .events = events};
    for (uint64_t now_ms; (now_ms = loop_now_ms()) < deadline_ms;) {
        if (poll(&wanted, 1, (int)(deadline_ms - now_ms)) > 0)
            return true;
    }
    errno = ETIMEDOUT;
    return false;
}

struct head {
    size_t size;          /* 0 until all of it has come */
    size_t promised_size; /* of head and body; 0 if only the end of the connection will tell */
};

static struct head find_head(const char *response)
{
    static const char END[] = "\r\n\r\n";
    static const char LENGTH[] = "\r\nContent-Length:";
    const char *end = strstr(response, END);
    if (!end)
        return (struct head){0};
    struct head head = {.size = (size_t)(end - response) + strlen(END)};
    const char *field = strcasestr(response, LENGTH);
    if (field && field < end) {
        size_t length = strtoul(field + strlen(LENGTH), NULL, 10);
        head.promised_size = head.size + (length < HTTP_MAX_RESPONSE ? length : HTTP_MAX_RESPONSE);
    }
    return head;
}

static int receive(int fd, uint64_t deadline_ms, struct buf *response, struct head *head,
                   struct error *err)
{
    while (!head->promised_size || response->size < head->promised_size) {
        char chunk[4096];
        ssize_t got = await(fd, POLLIN, deadline_ms) ? read(fd, chunk, sizeof chunk) : -1;
        if (got < 0)
            return error_errno(err, "no answer");
        if (got == 0)
            return head->promised_size ? error_set(err, "its answer was cut short") : 0;
        buf_append(response, chunk, (size_t)got);
        if (response->size > HTTP_MAX_RESPONSE)
            return error_set(err, "its answer is over the limit of %d bytes", HTTP_MAX_RESPONSE);
        if (!head->size)
            *head = find_head(buf_text(response));
    }
    buf_truncate(response, head->promised_size);
    return 0;
}

/* HTTP/1.0, so that the body does not come in chunks. */
int http_get_direct(const struct http_request *request, struct buf *body, struct error *err)
{
    SCOPED_ARENA arena = {0};
    uint64_t deadline_ms = loop_now_ms() + (uint64_t)request->timeout_ms;
    struct location at;
    if (!locate(&arena, request, &at))
        return error_set(err, "found no address for %s", request->url);
    const char *text =
        arena_printf(&arena, "GET %s HTTP/1.0\r\nHost: %s\r\n%s%s\r\n", at.path, at.host,
                     request->header ? request->header : "", request->header ? "\r\n" : "");

    SCOPED_FD fd = socket(at.address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || (connect(fd, &at.address.any, sizeof at.address) < 0 && errno != EINPROGRESS) ||
        !await(fd, POLLOUT, deadline_ms) || wire_send(fd, text, strlen(text)) < 0)
        return error_errno(err, "no connection");
    SCOPED_BUF response = {0};
    struct head head = {0};
    if (receive(fd, deadline_ms, &response, &head, err) < 0)
        return -1;

    const char *version = text_after(buf_text(&response), "HTTP/");
    const char *code = version && head.size ? memchr(response.data, ' ', head.size) : NULL;
    int status;
    if (!code || !text_to_int(arena_strndup(&arena, code + 1, STATUS_DIGITS), 100, 999, &status))
        return error_set(err, "its answer is not HTTP");
    buf_truncate(body, 0);
    buf_append(body, response.data + head.size, response.size - head.size);
    return status;
}
