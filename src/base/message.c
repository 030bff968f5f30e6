#include "base/message.h"

#include "base/file.h"

#include <unistd.h>

void say(const char *format, ...)
{
    SCOPED_BUF line = {0};
    buf_puts(&line, "slicerun: ");
    va_list args;
    va_start(args, format);
    buf_vprintf(&line, format, args);
    va_end(args);
    buf_putc(&line, '\n');
    fd_write_all(STDERR_FILENO, line.data, line.size);
}

void say_error(const struct error *err)
{
    say("error: %s", err->message);
    if (*err->hint)
        say("hint: %s", err->hint);
}
