#include "topology/bounds.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The largest real pod has 18,432 devices. This keeps a product of two boxes within an int. */
enum { MAX_VOLUME = 32768 };

bool bounds_parse(const char *text, struct bounds *bounds)
{
    struct bounds parsed = BOUNDS(1, 1, 1);
    long volume = 1;
    for (int axis = 0; axis < AXIS_COUNT; axis++) {
        text += strspn(text, " ");
        if (!isdigit((unsigned char)*text))
            return false;
        char *end;
        long size = strtol(text, &end, 10);
        if (size < 1 || size > MAX_VOLUME / volume)
            return false;
        volume *= size;
        parsed.at[axis] = (int)size;

        end += strspn(end, " ");
        if (*end == '\0' && axis > AXIS_X) {
            *bounds = parsed;
            return true;
        }
        if (*end != ',' && tolower((unsigned char)*end) != 'x')
            return false;
        text = end + 1;
    }
    return false;
}

static struct bounds_text join(struct bounds bounds, int axes, const char *separator)
{
    struct bounds_text out = {""};
    for (int axis = 0; axis < axes; axis++) {
        size_t used = strlen(out.text);
        snprintf(out.text + used, sizeof out.text - used, "%s%d", axis ? separator : "",
                 bounds.at[axis]);
    }
    return out;
}

struct bounds_text bounds_format(struct bounds bounds)
{
    return join(bounds, bounds.at[AXIS_CORE] > 1 ? 4 : 3, ",");
}

struct bounds_text bounds_format_topology(struct bounds bounds, int axes)
{
    return join(bounds, bounds.at[AXIS_Z] > 1 ? 3 : axes, "x");
}

int bounds_volume(struct bounds bounds)
{
    return bounds.at[AXIS_X] * bounds.at[AXIS_Y] * bounds.at[AXIS_Z] * bounds.at[AXIS_CORE];
}

bool bounds_equal(struct bounds a, struct bounds b)
{
    return memcmp(a.at, b.at, sizeof a.at) == 0;
}

struct bounds bounds_multiply(struct bounds a, struct bounds b)
{
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        a.at[axis] *= b.at[axis];
    return a;
}

bool bounds_divide(struct bounds whole, struct bounds part, struct bounds *quotient)
{
    for (int axis = 0; axis < AXIS_COUNT; axis++) {
        if (whole.at[axis] % part.at[axis] != 0)
            return false;
        whole.at[axis] /= part.at[axis];
    }
    *quotient = whole;
    return true;
}

struct bounds bounds_position(struct bounds bounds, int index)
{
    struct bounds position;
    for (int axis = 0; axis < AXIS_COUNT; axis++) {
        position.at[axis] = index % bounds.at[axis];
        index /= bounds.at[axis];
    }
    return position;
}

int bounds_index(struct bounds bounds, struct bounds position)
{
    int index = 0;
    for (int axis = AXIS_COUNT - 1; axis >= 0; axis--)
        index = index * bounds.at[axis] + position.at[axis];
    return index;
}
