/* A YAML or JSON document as a small tree that remembers its lines. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#include <stddef.h>

/* Accelerate's largest configs have about 60 values, nested 3 deep. An alias counts as all that it
 * stands for, so a walk to every leaf is always short. */
enum {
    TREE_MAX_DEPTH = 32,
    TREE_MAX_NODES = 10000,
    TREE_MAX_ALIASES = 100,
    TREE_MAX_TEXT = 1 << 20
};

enum node_kind { NODE_NULL, NODE_SCALAR, NODE_LIST, NODE_MAP };

/* An alias shares its anchor's children. */
struct node {
    enum node_kind kind;
    int line;              /* 0 for a node that was not read from text */
    int end_line;          /* just past its last value or bracket */
    int end_column;        /* in characters, from 0 */
    const char *text;      /* NODE_SCALAR; its type is left to the reader */
    bool is_plain;         /* it has no quotes, so 8 is a number and no is false */
    struct node *children; /* a map's are key, value, key, value */
    size_t count;
};

/* Takes UTF-8 or UTF-16. Text without a value gives NODE_NULL. `path`
 * only labels the messages. */
int tree_parse(struct arena *arena, const char *path, const char *text, size_t size,
               struct node *root, struct error *err);

/* source.c */

/* UTF-8 with every value on its old line, or NULL if the bytes are not text. */
const char *source_decode(struct arena *arena, const char *bytes, size_t size);
