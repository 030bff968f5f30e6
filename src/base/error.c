#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

VPRINTF_LIKE(3)
static void set_message(struct error *err, const char *cause, const char *format, va_list args)
{
    char text[sizeof err->message];
    vsnprintf(text, sizeof text, format, args);
    if (*cause) {
        size_t used = strlen(text);
        snprintf(text + used, sizeof text - used, ": %.*s", (int)(sizeof text - used), cause);
    }
    memcpy(err->message, text, sizeof text);
}

VPRINTF_LIKE(4)
static void reset(struct error *err, bool is_usage, const char *cause, const char *format,
                  va_list args)
{
    set_message(err, cause, format, args);
    err->is_usage = is_usage;
    err->hint[0] = '\0';
}

int error_set(struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    reset(err, false, "", format, args);
    va_end(args);
    return -1;
}

int error_usage(struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    reset(err, true, "", format, args);
    va_end(args);
    return -1;
}

int error_errno(struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    reset(err, false, strerror(errno), format, args);
    va_end(args);
    return -1;
}

int error_hint(struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(err->hint, sizeof err->hint, format, args);
    va_end(args);
    return -1;
}

int error_context(struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    set_message(err, err->message, format, args);
    va_end(args);
    return -1;
}
