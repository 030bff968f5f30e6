/* Turns a text file's bytes into plain text, whichever editor saved them. */
#pragma once

#include "base/buf.h"

#include <stdint.h>

/* Appends the text as UTF-8, with "\n" for every line ending and without byte order marks. UTF-16
 * is known by its mark or by its zero bytes; other bytes pass unchanged. False if it is not text.
 */
bool decode_text(const char *bytes, size_t size, struct buf *out);

/* The character that two units of UTF-16 stand for together, or 0 if they are not a pair. */
uint32_t decode_surrogates(uint32_t high, uint32_t low);
