#include "support.h"

#include "base/file.h"
#include "io/http_direct.h"
#include "io/net.h"
#include "io/process.h"
#include "wire/wire.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static int listen_for(struct http_request *request)
{
    struct error err;
    int port;
    int fd = net_listen_tcp("127.0.0.1", &port, &err);
    assert_succeeds(fd, &err);
    *request = (struct http_request){.url = arena_printf(test_arena, "http://127.0.0.1:%d/a", port),
                                     .header = "Flavor: plain",
                                     .timeout_ms = 60000};
    return fd;
}

/* The server sends `response` a byte at a time, and then whatever it was asked. */
static int get_from_server(const char *response, struct buf *body)
{
    struct http_request request;
    SCOPED_FD listener = listen_for(&request);
    pid_t server = fork();
    if (server == 0) {
        int fd = accept(listener, NULL, NULL);
        char asked[256];
        ssize_t size = read(fd, asked, sizeof asked);
        for (const char *next = response; *next; next++)
            wire_send(fd, next, 1);
        wire_send(fd, asked, size > 4 ? (size_t)size - 4 : 0);
        _exit(0);
    }
    struct error err;
    int status = http_get_direct(&request, body, &err);
    process_wait(server);
    return status;
}

TEST(only_a_well_formed_plain_url_is_asked)
{
    struct strings urls = STRINGS("https://127.0.0.1/a", "http://127.0.0.1:65536/a",
                                  "http://127.0.0.1:/a", "http://127.0.0.1", "http://[::1]:x/a");
    for (size_t i = 0; i < urls.count; i++) {
        SCOPED_BUF body = {0};
        struct error err;
        assert_int_equal(http_get_direct(&(struct http_request){.url = urls.items[i]}, &body, &err),
                         -1);
        assert_contains(err.message, "found no address");
    }
}

TEST(the_request_is_sent_and_the_answer_is_split)
{
    SCOPED_BUF body = {0};
    assert_int_equal(get_from_server("HTTP/1.1 404 Not Found\r\nA: b\r\n\r\n", &body), 404);
    assert_memory_equal(body.data, "GET /a HTTP/1.0\r\nHost: 127.0.0.1:", 33);
    assert_contains(body.data, "\r\nFlavor: plain");
}

TEST(what_is_not_http_is_no_answer)
{
    static const char *const RESPONSES[] = {"", "SSH-2.0 200\r\n\r\n", "HTTP/1.0 200 OK\r\n",
                                            "HTTP/1.0 \r\n\r\n", "HTTP/1.0 2x0\r\n\r\n"};
    SCOPED_BUF body = {0};
    for (size_t i = 0; i < COUNT_OF(RESPONSES); i++)
        assert_int_equal(get_from_server(RESPONSES[i], &body), -1);
}

TEST(a_body_is_as_long_as_promised)
{
    SCOPED_BUF body = {0};
    assert_int_equal(get_from_server("HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nab", &body), 200);
    assert_string_equal(body.data, "ab");
    assert_int_equal(get_from_server("HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\nab", &body),
                     -1);
}

TEST(any_response_gives_a_status_or_no_answer)
{
    static const char *const PIECES[] = {"\r\n",
                                         "\r\n\r\n",
                                         " ",
                                         "200",
                                         "-1",
                                         "3",
                                         "99999999999999999999",
                                         "\r\nContent-Length:",
                                         " 200 OK\r\nContent-Length: "};
    struct rng rng = {1};
    int answers = 0;
    for (int round = 0; round < 100; round++) {
        const char *response = "HTTP/1.1";
        for (size_t left = rng_below(&rng, 8); left > 0; left--)
            response = arena_printf(test_arena, "%s%s", response,
                                    PIECES[rng_below(&rng, COUNT_OF(PIECES))]);
        SCOPED_BUF body = {0};
        int status = get_from_server(response, &body);
        assert_true(status == -1 || (status >= 100 && status <= 999));
        answers += status > 0;
    }
    assert_in_range(answers, 1, 99);
}

TEST(a_silent_or_absent_server_is_no_answer)
{
    struct http_request request;
    SCOPED_BUF body = {0};
    int listener = listen_for(&request);
    request.timeout_ms = 50;
    struct error err;
    assert_int_equal(http_get_direct(&request, &body, &err), -1);
    assert_contains(err.message, "timed out");
    close(listener);
    assert_int_equal(http_get_direct(&request, &body, &err), -1);
    assert_contains(err.message, "refused");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_well_formed_plain_url_is_asked),
        cmocka_unit_test(the_request_is_sent_and_the_answer_is_split),
        cmocka_unit_test(what_is_not_http_is_no_answer),
        cmocka_unit_test(a_body_is_as_long_as_promised),
        cmocka_unit_test(any_response_gives_a_status_or_no_answer),
        cmocka_unit_test(a_silent_or_absent_server_is_no_answer),
    };
    return cmocka_run_group_tests_name("http_direct", tests, NULL, NULL);
}
