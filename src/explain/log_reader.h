/* Reads a log of any size as UTF-8 without zero bytes, a piece at a time. */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum { LOG_READER_MIN_ROOM = 64 };

/* Set `fd`, and zero the rest. */
struct log_reader {
    int fd;
    enum { ENCODING_UNKNOWN, ENCODING_BYTES, ENCODING_UTF16_LE, ENCODING_UTF16_BE } encoding;
    bool has_ended;
};

/* Returns how much it has put in `out`, which may be nothing before the end; or -1. */
ssize_t log_reader_next(struct log_reader *reader, char *out, size_t room, struct error *err);
