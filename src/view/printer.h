/* Writes standard output and error from a thread of its own, in the order given, so that a slow
 * reader never holds up the handling of a failure or a signal. */
#pragma once

#include "base/buf.h"
#include "io/loop.h"

struct printer;

/* `on_change` fires from the event loop when the backlog has shrunk or a write has failed. */
struct printer *printer_start(loop_callback *on_change, void *context);

/* Takes what is in `text`, and leaves it empty. */
void printer_write(struct printer *printer, int fd, struct buf *text);

size_t printer_backlog(struct printer *printer);

/* The errno with which standard output failed (EPIPE when its reader has gone), or 0. */
int printer_failure(struct printer *printer);

/* Drops whatever has not been written. */
void printer_stop(struct printer *printer);
