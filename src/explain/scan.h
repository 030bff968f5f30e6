/* Searches logs for the catalogue's signs, in one pass and in constant memory. */
#pragma once

#include "base/error.h"
#include "explain/finding.h"

struct scanner;

#define SCOPED_SCANNER SCOPED(scanner_close) struct scanner *

struct scanner *scanner_open(void);
void scanner_close(struct scanner **scanner);

/* Reads `fd` from where it stands to its end, and adds what it shows to `findings`, which have yet
 * to be interpreted. */
int scanner_read(struct scanner *scanner, struct arena *arena, int fd, const char *name,
                 struct findings *findings, struct error *err);
