#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

static atomic_int limit_met;

static const struct {
    int number;
    int resource;
    const char *name;
    const char *unit;
    const char *otherwise; /* what else gives this errno, when there is no such limit */
} LIMITS[] = {
    {EMFILE, RLIMIT_NOFILE, "open files, `ulimit -n`", "", ""},
    {EFBIG, RLIMIT_FSIZE, "file size, `ulimit -f`", " bytes", ""},
    {EAGAIN, RLIMIT_NPROC, "processes, `ulimit -u`", ", and a cgroup's pids.max may be lower",
     " (see the limit on processes in the cgroup's pids.max)"},
};

struct cause error_cause(int number)
{
    struct cause cause;
    snprintf(cause.text, sizeof cause.text, "%s", strerror(number));
    size_t used = strlen(cause.text);
    for (size_t i = 0; i < COUNT_OF(LIMITS); i++) {
        struct rlimit limit;
        if (LIMITS[i].number != number || getrlimit(LIMITS[i].resource, &limit) < 0)
            continue;
        if (limit.rlim_cur == RLIM_INFINITY)
            snprintf(cause.text + used, sizeof cause.text - used, "%s", LIMITS[i].otherwise);
        else
            snprintf(cause.text + used, sizeof cause.text - used, " (the limit on %s, is %llu%s)",
                     LIMITS[i].name, (unsigned long long)limit.rlim_cur, LIMITS[i].unit);
    }
    return cause;
}

int error_limit_met(void)
{
    return limit_met;
}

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
static void reset(struct error *err, enum error_kind kind, const char *cause, const char *format,
                  va_list args)
{
    set_message(err, cause, format, args);
    err->kind = kind;
    err->hint[0] = '\0';
}

int error_set(struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    reset(err, ERROR_FAILURE, "", format, args);
    va_end(args);
    return -1;
}

int error_usage(struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    reset(err, ERROR_USAGE, "", format, args);
    va_end(args);
    return -1;
}

int error_errno(struct error *err, const char *format, ...)
{
    int number = errno;
    if (number == EMFILE || number == ENFILE || number == EAGAIN)
        limit_met = number;
    va_list args;
    va_start(args, format);
    reset(err, ERROR_FAILURE, error_cause(number).text, format, args);
    va_end(args);
    errno = number;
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

int error_mark(struct error *err, enum error_kind kind)
{
    err->kind = kind;
    return -1;
}

int error_mark_stopped(struct error *err, int status)
{
    err->status = status;
    return error_mark(err, ERROR_STOPPED);
}

bool error_is_usage(const struct error *err)
{
    return err->kind == ERROR_USAGE || err->kind == ERROR_NO_SCRIPT || err->kind == ERROR_NO_PYTHON;
}

int error_exit_status(const struct error *err)
{
    switch (err->kind) {
    case ERROR_HOST_LOST:
        return EXIT_HOST_LOST;
    case ERROR_STOPPED:
        return err->status;
    case ERROR_LEFT_OUT:
        return EXIT_SUCCESS;
    default:
        return error_is_usage(err) ? EXIT_USAGE : EXIT_FAILURE;
    }
}
