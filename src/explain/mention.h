/* Tells a message from source code or prose that only has its words. */
#pragma once

#include "explain/passage.h"

enum tone {
    TONE_MENTION,
    TONE_TOLERATED, /* a real error, which its writer caught and meant to outlive */
    TONE_PLAIN,
};

/* The words lie between these offsets in the text. */
enum tone tone_of(const struct passage *passage, size_t from, size_t to);
