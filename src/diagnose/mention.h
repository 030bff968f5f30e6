/* Tells a message from source code or prose that only has its words. */
#pragma once

#include "diagnose/passage.h"

/* The words lie between these offsets in the text. */
bool is_mere_mention(const struct passage *passage, size_t from, size_t to);
