/* Plain HTTP with no other program, for a value that is polled: starting curl costs a hundred
 * times as much, and a virtual pod's hosts all poll from one machine.
 *
 * It takes addresses only, since a static program cannot use the system's resolver. */
#pragma once

#include "io/http.h"

/* Whether the URL is "http://A.B.C.D[:PORT]/...". */
bool http_is_direct(const char *url);

/* Returns the status code, or -1 if there was no answer in time. Uses no proxy. */
int http_get_direct(const struct http_request *request, struct buf *body);
