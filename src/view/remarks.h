/* What tasks have to tell the user. Many say the same, and the user hears it once. */
#pragma once

#include "view/console.h"

#include <stdint.h>

enum { MAX_REMARKS = 256 }; /* of each kind; further notes may repeat, further repairs go unnamed */

struct remarks {
    uint64_t note_hashes[MAX_REMARKS];
    size_t note_count;
    struct strings repairs; /* in order of arrival */
};

void remarks_say_note(struct remarks *remarks, struct console *console, const char *text);
void remarks_add_repair(struct arena *arena, struct remarks *remarks, const char *name);
void remarks_say_repairs(struct arena *arena, const struct remarks *remarks,
                         struct console *console);
