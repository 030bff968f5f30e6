#include "io/http.h"

#include "base/text.h"
#include "io/process.h"

enum { STATUS_DIGITS = 3 };

int http_get(const struct http_request *request, struct buf *body, struct error *err)
{
    SCOPED_ARENA arena = {0};
    struct strings argv = {0};
    /* --disable skips the user's .curlrc, and counts only as the first option. */
    strings_extend(&arena, &argv,
                   STRINGS("curl", "--disable", "--silent", "--show-error", "--globoff",
                           "--write-out", "%{http_code}", "--max-time",
                           arena_printf(&arena, "%.3f", request->timeout_ms / 1000.0),
                           "--max-filesize", arena_printf(&arena, "%d", HTTP_MAX_RESPONSE)));
    if (request->header)
        strings_extend(&arena, &argv, STRINGS("--header", request->header));
    if (request->bypasses_proxy)
        strings_extend(&arena, &argv, STRINGS("--noproxy", "*"));
    strings_extend(&arena, &argv, STRINGS("--url", request->url));

    SCOPED_BUF messages = {0};
    buf_truncate(body, 0);
    int result = process_capture(argv, (struct env){0}, body, &messages, err);
    if (result < 0)
        return error_hint(err, "install curl, for example with `sudo apt install curl`");

    if (body->size > HTTP_MAX_RESPONSE)
        return error_set(err, "its answer is over the limit of %d bytes", HTTP_MAX_RESPONSE);
    int status;
    if (result != 0 || body->size < STATUS_DIGITS ||
        !text_to_int(body->data + body->size - STATUS_DIGITS, 100, 999, &status))
        return error_set(err, "%s", text_trim(arena_copy_buf(&arena, &messages)));
    buf_truncate(body, body->size - STATUS_DIGITS);
    return status;
}
