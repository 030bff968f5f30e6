/* Turns a text file's bytes into plain text, whichever editor saved them. */
#pragma once

#include "base/buf.h"

/* Appends the text as UTF-8, with "\n" for every line ending and without byte order marks. UTF-16
 * is known by its mark or by its zero bytes; other bytes pass unchanged. False if it is not text.
 */
bool decode_text(const char *bytes, size_t size, struct buf *out);
