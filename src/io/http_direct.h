/* Plain HTTP with no other program, since curl may be missing, and starting it costs a hundred
 * times as much. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

enum { HTTP_MAX_RESPONSE = 1 << 20 };

struct http_request {
    const char *url;
    const char *header; /* or NULL */
    int timeout_ms;
};

/* Returns the status code, or -1 if there was no whole answer in time. Uses no proxy. */
int http_get_direct(const struct http_request *request, struct buf *body, struct error *err);
