/* Reads the numbers and names in a message. */
#pragma once

#include "explain/finding.h"
#include "explain/passage.h"

/* Adds what the rules of the finding's kind find around this place in the key. */
void message_facts_read(struct arena *arena, const struct passage *passage, size_t place,
                        struct finding *finding);
