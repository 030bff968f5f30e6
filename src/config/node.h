/* Builds, edits and compares trees. Text is borrowed, not copied. */
#pragma once

#include "config/tree.h"

/* Null for NULL. It gets quotes where it would otherwise be read as another type. */
struct node node_text(const char *text);
struct node node_int(struct arena *arena, long number);
struct node node_bool(bool flag);
struct node node_list(struct arena *arena, struct strings items);

static const struct node EMPTY_MAP = {.kind = NODE_MAP};

/* Whether Python would read the two as the same value. */
bool node_equal(const struct node *a, const struct node *b);

/* Whether a YAML 1.1 reader, such as Accelerate's, takes the scalar for a boolean. */
bool node_is_bool(const struct node *node, bool *flag);

/* The first key of that name, or NULL. Its value follows it. Letter case and `-` for `_` do not
 * matter. */
const struct node *node_find(const struct node *map, const char *name);

/* These leave other copies of the node as they were. A new key goes last. */
void node_set(struct arena *arena, struct node *map, const char *name, struct node value);
void node_remove(struct arena *arena, struct node *map, const char *name);
