/* Cuts a byte stream into whole lines. A carriage return overwrites, as on a terminal: what a
 * progress bar shows between lines is kept apart, and only its last state becomes a line. */
#pragma once

#include "base/buf.h"

enum { MAX_LINE = 64 << 20 }; /* a longer one is broken */

/* A zeroed struct is the start of a stream. */
struct lines {
    struct buf partial;
    struct buf overwritten; /* the last text that a carriage return ended */
    bool is_bar;            /* a carriage return has come since the last line */
    bool has_bar_changed;   /* for the owner to clear */
};

/* Appends each completed line to `out`, after `label`. */
void lines_add(struct lines *lines, const char *bytes, size_t size, const char *label,
               struct buf *out);

/* Completes the last line, if there is one, and frees the memory. */
void lines_finish(struct lines *lines, const char *label, struct buf *out);

/* Appends what the progress bar shows now, without escape sequences. False if there is none. */
bool lines_append_bar(const struct lines *lines, const char *label, struct buf *out);
