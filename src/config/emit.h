/* Writes a tree as text that Python reads back with the same types. */
#pragma once

#include "config/tree.h"

/* Sets `out->failed` if any text is not UTF-8. */
void emit_yaml(struct buf *out, const struct node *node);

void emit_json(struct buf *out, const struct node *node);
