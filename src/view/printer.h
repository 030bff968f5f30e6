/* Writes standard output and error from a thread of its own, in the order given, so that a slow
 * reader never holds up the handling of a failure or a signal. */
#pragma once

#include "base/buf.h"
#include "io/loop.h"

struct printer;

/* `on_change` fires from the event loop when the backlog has shrunk or a write has failed. With
 * `forgives`, a failure of standard output is over once its gap has been marked. */
struct printer *printer_start(bool forgives, loop_callback *on_change, void *context);

/* Takes what is in `text`, and leaves it empty. */
void printer_write(struct printer *printer, int fd, struct buf *text);

/* Tries once more to mark a gap in standard output, if that may be forgiven. */
void printer_mark_gap(struct printer *printer);

size_t printer_backlog(struct printer *printer);

/* The errno with which standard output failed (EPIPE when its reader has gone), or 0. */
int printer_failure(struct printer *printer);

/* Drops whatever has not been written. */
void printer_stop(struct printer *printer);
