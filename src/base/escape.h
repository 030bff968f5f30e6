/* Puts arbitrary bytes into JSON, XML and terminals as text. */
#pragma once

#include "base/arena.h"
#include "base/buf.h"

/* A JSON string, or null. A byte that is not UTF-8 becomes \udcXX, which Python's os.fsencode
 * turns back into that byte. */
void escape_json(struct buf *out, const char *text);
void escape_json_list(struct buf *out, struct strings list);

/* Safe in an element or a quoted attribute. What XML 1.0 cannot hold becomes U+FFFD. */
void escape_xml(struct buf *out, const char *text);

/* For text from elsewhere, such as another user's command line, which must not steer a terminal. */
const char *escape_controls(struct arena *arena, const char *text);

/* The same for whole lines: tabs and line ends stay, and other controls become "?". */
void escape_lines(struct buf *out, const char *text, size_t size);
