/* Builds named values. Names and lists are borrowed. */
#pragma once

#include "pjrt/abi.h"

PJRT_NamedValue value_bool(const char *name, bool value);
PJRT_NamedValue value_int(const char *name, int64_t value);
PJRT_NamedValue value_float(const char *name, float value);
PJRT_NamedValue value_int_list(const char *name, const int64_t *values, size_t count);
