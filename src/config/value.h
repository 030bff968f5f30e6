/* Reads one key's value as the type that the key needs, or says what is wrong with it. */
#pragma once

#include "config/tree.h"

struct setting {
    struct arena *arena;
    const char *path;
    const char *key;
    int key_line;
    struct node value;
    struct error *err;
};

/* A usage error at the value's line. */
int setting_refuse(const struct setting *setting, const char *format, ...) PRINTF_LIKE(2);

/* Whether the value is null, or blank text. Such a key counts as missing. */
bool value_is_blank(const struct node *value);

/* A bare `no` is a boolean in YAML 1.1, so tools that rewrite a file turn it into `false`. */
bool value_spells_bool(const struct setting *setting, bool wanted);

int value_to_text(const struct setting *setting, const char **text);
int value_to_bool(const struct setting *setting, bool *flag);
int value_to_int(const struct setting *setting, int min, int max, int *number);

/* Gives the matching element of `choices`. Letter case and `-` for `_` do not matter. */
int value_to_choice(const struct setting *setting, struct strings choices, const char **choice);

/* One value is a list of one. Blank items are dropped. */
int value_to_list(const struct setting *setting, struct strings *list);

/* Like value_to_list, but each item is "NAME=value". */
int value_to_assignments(const struct setting *setting, struct strings *list);
