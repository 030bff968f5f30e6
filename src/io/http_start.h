/* The first bytes of a file on a web server, however large it is. It runs curl. */
#pragma once

#include "base/env.h"
#include "base/error.h"

#include <stdint.h>

struct http_start_request {
    const char *url;
    const char
        *token;     /* or NULL. It is on no command line, and follows no redirect to another host */
    size_t size;    /* at least 1. No more is read, even if the server ignores the range */
    int patience_s; /* for a connection, and for a transfer that stalls */
};

struct http_start {
    int status;         /* after any redirects */
    struct env headers; /* with names in lower case */
    int64_t file_size;  /* -1 if the server does not say */
};

/* Fails if there was no whole answer. `body` is filled only for a status of 200 or 206. */
int http_get_start(struct arena *arena, const struct http_start_request *request,
                   struct http_start *answer, struct buf *body, struct error *err);
