#include "io/http_direct.h"

#include "base/file.h"
#include "base/text.h"
#include "io/loop.h"
#include "wire/wire.h"

#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { HTTP_PORT = 80, MAX_RESPONSE = 1 << 16, STATUS_DIGITS = 3 };

struct location {
    struct sockaddr_in address;
    const char *host;
    const char *path;
};

static bool parse_url(struct arena *arena, const char *url, struct location *at)
{
    const char *rest = text_after(url, "http://");
    at->path = rest ? strchr(rest, '/') : NULL;
    if (!at->path)
        return false;
    at->host = arena_strndup(arena, rest, (size_t)(at->path - rest));
    size_t size = strcspn(at->host, ":");
    int port = HTTP_PORT;
    if (at->host[size] && !text_to_int(at->host + size + 1, 1, UINT16_MAX, &port))
        return false;
    at->address = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
    return inet_pton(AF_INET, arena_strndup(arena, at->host, size), &at->address.sin_addr) == 1;
}

bool http_is_direct(const char *url)
{
    SCOPED_ARENA arena = {0};
    struct location at;
    return parse_url(&arena, url, &at);
}

static bool await(int fd, short events, uint64_t deadline_ms)
{
    uint64_t now_ms = loop_now_ms();
    struct pollfd wanted = {.fd = fd, .events = events};
    return now_ms < deadline_ms && poll(&wanted, 1, (int)(deadline_ms - now_ms)) > 0;
}

static bool read_to_end(int fd, uint64_t deadline_ms, struct buf *out)
{
    while (out->size <= MAX_RESPONSE && await(fd, POLLIN, deadline_ms)) {
        char chunk[4096];
        ssize_t got = read(fd, chunk, sizeof chunk);
        if (got <= 0)
            return got == 0;
        buf_append(out, chunk, (size_t)got);
    }
    return false;
}

/* HTTP/1.0, so that the body comes whole and ends with the connection. */
int http_get_direct(const struct http_request *request, struct buf *body)
{
    SCOPED_ARENA arena = {0};
    struct location at;
    if (!parse_url(&arena, request->url, &at))
        return -1;
    const char *text =
        arena_printf(&arena, "GET %s HTTP/1.0\r\nHost: %s\r\n%s%s\r\n", at.path, at.host,
                     request->header ? request->header : "", request->header ? "\r\n" : "");
    uint64_t deadline_ms = loop_now_ms() + 1000 * (uint64_t)request->timeout_seconds;

    SCOPED_FD fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    SCOPED_BUF response = {0};
    if (fd < 0 ||
        (connect(fd, (struct sockaddr *)&at.address, sizeof at.address) < 0 &&
         errno != EINPROGRESS) ||
        !await(fd, POLLOUT, deadline_ms) || wire_send(fd, text, strlen(text)) < 0 ||
        !read_to_end(fd, deadline_ms, &response))
        return -1;

    const char *version = text_after(buf_text(&response), "HTTP/");
    const char *code = version ? strchr(version, ' ') : NULL;
    const char *head_end = code ? strstr(code, "\r\n\r\n") : NULL;
    int status;
    if (!head_end ||
        !text_to_int(arena_strndup(&arena, code + 1, STATUS_DIGITS), 100, 999, &status))
        return -1;
    const char *start = head_end + strlen("\r\n\r\n");
    buf_truncate(body, 0);
    buf_append(body, start, response.size - (size_t)(start - buf_text(&response)));
    return status;
}
