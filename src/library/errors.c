#include "library/errors.h"

#include "base/buf.h"

#include <stdlib.h>
#include <string.h>

struct slicerun_error {
    slicerun_code code;
    struct buf message;
};

static slicerun_error no_memory = {.code = SLICERUN_OUT_OF_MEMORY};

slicerun_error *errors_no_memory(void)
{
    return &no_memory;
}

static slicerun_error *create(slicerun_code code, const char *format, va_list args) VPRINTF_LIKE(2);

static slicerun_error *create(slicerun_code code, const char *format, va_list args)
{
    slicerun_error *error = calloc(1, sizeof *error);
    if (!error)
        return &no_memory;
    error->code = code;
    buf_vprintf(&error->message, format, args);
    return error;
}

slicerun_error *errors_create(slicerun_code code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    slicerun_error *error = create(code, format, args);
    va_end(args);
    return error;
}

slicerun_error *errors_invalid(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    slicerun_error *error = create(SLICERUN_INVALID_ARGUMENT, format, args);
    va_end(args);
    return error;
}

slicerun_error *errors_from(slicerun_code code, const struct error *err)
{
    return errors_create(code, "%s%s%s", err->message, *err->hint ? "; " : "", err->hint);
}

slicerun_error *errors_context(slicerun_error *error, const char *format, ...)
{
    if (!error || error == &no_memory)
        return error;
    struct buf message = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&message, format, args);
    va_end(args);
    buf_printf(&message, ": %s", buf_text(&error->message));
    buf_free(&error->message);
    error->message = message;
    return error;
}

slicerun_error *errors_take_options(void *known, size_t first_size, const void *given)
{
    size_t ours;
    size_t theirs;
    memcpy(&ours, known, sizeof ours);
    memcpy(&theirs, given, sizeof theirs);
    if (theirs < first_size)
        return errors_invalid("the options have no struct_size; start from their _DEFAULTS");
    if (theirs > ours) {
        return errors_create(SLICERUN_UNSUPPORTED,
                             "the program was built for a later libslicerun than this, which is %s",
                             SLICERUN_VERSION);
    }
    memcpy(known, given, theirs);
    return NULL;
}

slicerun_code slicerun_error_code(const slicerun_error *error)
{
    return error ? error->code : SLICERUN_FAILED;
}

const char *slicerun_error_message(const slicerun_error *error)
{
    if (!error)
        return "";
    bool is_lost = error == &no_memory || error->message.failed;
    return is_lost ? "the host is out of memory" : buf_text(&error->message);
}

void slicerun_error_destroy(slicerun_error *error)
{
    if (error && error != &no_memory) {
        buf_free(&error->message);
        free(error);
    }
}
