/* Sizes as runtimes print them within a sentence. */
#pragma once

#include <stdint.h>

/* The bytes in "172.00M", "30.75GiB", "1.5 GB" or "4096 bytes" at the start of `text`, or -1. */
int64_t size_read(const char *text);
