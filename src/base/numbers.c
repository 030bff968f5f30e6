#include "base/numbers.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

void numbers_push(struct arena *arena, struct numbers *list, int number)
{
    list->at = arena_grow(arena, list->at, list->count, sizeof *list->at);
    list->at[list->count++] = number;
}

struct numbers numbers_below(struct arena *arena, size_t count)
{
    struct numbers list = {0};
    for (size_t i = 0; i < count; i++)
        numbers_push(arena, &list, (int)i);
    return list;
}

int numbers_find(struct numbers list, int number)
{
    for (size_t i = 0; i < list.count; i++) {
        if (list.at[i] == number)
            return (int)i;
    }
    return -1;
}

bool numbers_parse(struct arena *arena, const char *text, int limit, struct numbers *list)
{
    bool *is_member = arena_array(arena, (size_t)limit, sizeof *is_member);
    struct strings ranges = strings_split(arena, text, ',');
    for (size_t i = 0; i < ranges.count; i++) {
        struct strings ends = strings_split(arena, ranges.items[i], '-');
        int first;
        int last;
        if (ends.count < 1 || ends.count > 2 || !text_to_int(ends.items[0], 0, limit - 1, &first) ||
            !text_to_int(ends.items[ends.count - 1], first, limit - 1, &last))
            return false;
        while (first <= last)
            is_member[first++] = true;
    }
    *list = (struct numbers){0};
    for (int number = 0; number < limit; number++) {
        if (is_member[number])
            numbers_push(arena, list, number);
    }
    return list->count > 0;
}

static int compare(const void *a, const void *b)
{
    return (*(const int *)a > *(const int *)b) - (*(const int *)a < *(const int *)b);
}

const char *numbers_format(struct arena *arena, struct numbers list)
{
    int *sorted = arena_array(arena, list.count, sizeof *sorted);
    for (size_t i = 0; i < list.count; i++)
        sorted[i] = list.at[i];
    qsort(sorted, list.count, sizeof *sorted, compare);

    SCOPED_BUF text = {0};
    for (size_t first = 0; first < list.count;) {
        size_t end = first + 1;
        while (end < list.count && sorted[end] <= sorted[end - 1] + 1)
            end++;
        buf_printf(&text, "%s%d", first ? "," : "", sorted[first]);
        if (sorted[end - 1] > sorted[first])
            buf_printf(&text, "-%d", sorted[end - 1]);
        first = end;
    }
    return arena_copy_buf(arena, &text);
}
