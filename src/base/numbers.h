/* Short lists of small numbers, such as workers, chips and ranks. */
#pragma once

#include "base/arena.h"

struct numbers {
    int *at;
    size_t count;
};

void numbers_push(struct arena *arena, struct numbers *list, int number);

/* 0 to count - 1. */
struct numbers numbers_below(struct arena *arena, size_t count);

/* Where `number` is in the list, or -1. */
int numbers_find(struct numbers list, int number);

/* Reads "0-2,5" into rising order, each number once. All are below `limit`. */
bool numbers_parse(struct arena *arena, const char *text, int limit, struct numbers *list);

/* "0-2,5", whatever the list's order; two neighbours are "0-1". */
const char *numbers_format(struct arena *arena, struct numbers list);
