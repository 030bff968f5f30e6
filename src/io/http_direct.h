/* Plain HTTP with no other program, since curl may be missing, and starting it costs a hundred
 * times as much.
 *
 * It takes addresses only, since a static program cannot use the system's resolver. */
#pragma once

#include "io/http.h"

/* Whether the URL is "http://A.B.C.D[:PORT]/...", or the same with localhost. */
bool http_is_direct(const char *url);

/* Returns the status code, or -1 if there was no whole answer in time. Uses no proxy. */
int http_get_direct(const struct http_request *request, struct buf *body, struct error *err);
