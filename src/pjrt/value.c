#include "pjrt/value.h"

#include <string.h>

static PJRT_NamedValue named(const char *name, PJRT_NamedValue_Type type, size_t count)
{
    return (PJRT_NamedValue){.struct_size = sizeof(PJRT_NamedValue),
                             .name = name,
                             .name_size = strlen(name),
                             .type = type,
                             .value_size = count};
}

PJRT_NamedValue value_bool(const char *name, bool value)
{
    PJRT_NamedValue result = named(name, PJRT_NamedValue_kBool, 1);
    result.bool_value = value;
    return result;
}

PJRT_NamedValue value_int(const char *name, int64_t value)
{
    PJRT_NamedValue result = named(name, PJRT_NamedValue_kInt64, 1);
    result.int64_value = value;
    return result;
}

PJRT_NamedValue value_float(const char *name, float value)
{
    PJRT_NamedValue result = named(name, PJRT_NamedValue_kFloat, 1);
    result.float_value = value;
    return result;
}

PJRT_NamedValue value_int_list(const char *name, const int64_t *values, size_t count)
{
    PJRT_NamedValue result = named(name, PJRT_NamedValue_kInt64List, count);
    result.int64_array_value = values;
    return result;
}
