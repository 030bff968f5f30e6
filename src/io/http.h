/* HTTP through the curl program. A static libcurl would bring fourteen libraries with it. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

enum { HTTP_MAX_RESPONSE = 1 << 20 };

struct http_request {
    const char *url;
    const char *header; /* or NULL */
    int timeout_ms;
    bool bypasses_proxy;
};

/* Returns the status code, or -1 if there was no whole answer in time. */
int http_get(const struct http_request *request, struct buf *body, struct error *err);
