/* Holds each host's lines for a while, and prints those of hosts that said the same only once. */
#pragma once

#include "base/numbers.h"
#include "view/console.h"

struct fold *fold_open(struct console *console, struct numbers workers);

void fold_add(struct fold *fold, size_t host, int fd, const char *bytes, size_t size);

/* Prints all that is held, unfinished lines too. */
void fold_finish(struct fold *fold);

/* Accepts NULL. */
void fold_close(struct fold *fold);
