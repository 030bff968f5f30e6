#include "launch/ranges.h"

void ranges_append(struct buf *out, const bool *is_member, size_t count)
{
    const char *separator = "";
    for (size_t first = 0; first < count; first++) {
        if (!is_member[first])
            continue;
        size_t last = first;
        while (last + 1 < count && is_member[last + 1])
            last++;
        buf_printf(out, "%s%zu", separator, first);
        if (last > first)
            buf_printf(out, "-%zu", last);
        separator = ",";
        first = last;
    }
}
