/* Sizes as runtimes print them within a sentence. */
#include "explain/passage.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

int64_t size_read(const char *text)
{
    static const char UNITS[] = "KMGTP";
    if (!isdigit((unsigned char)*text))
        return -1;
    char *end;
    double value = strtod(text, &end);
    bool is_apart = *end == ' ';
    end += is_apart;
    const char *unit = *end ? strchr(UNITS, toupper((unsigned char)*end)) : NULL;
    if (unit && (!is_apart || end[1] == 'i' || end[1] == 'B'))
        value *= (double)(INT64_C(1) << (10 * (unit - UNITS + 1)));
    return value < (double)INT64_MAX ? (int64_t)(value + 0.5) : -1;
}
