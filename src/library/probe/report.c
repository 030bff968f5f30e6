/* Lines for the launcher. */
#include "library/probe/check.h"

#include "base/file.h"
#include "base/text.h"
#include "wire/agent_protocol.h"

#include <stdlib.h>
#include <unistd.h>

bool report(const char *format, ...)
{
    int fd = STDOUT_FILENO;
    const char *status = getenv(STATUS_FD_VARIABLE);
    if (status && !text_to_int(status, 0, INT32_MAX, &fd))
        return false;
    SCOPED_BUF line = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&line, format, args);
    va_end(args);
    for (size_t i = 0; i < line.size; i++) {
        if ((unsigned char)line.data[i] < ' ') /* a plugin's message may have several lines */
            line.data[i] = ' ';
    }
    buf_putc(&line, '\n');
    return !line.failed && fd_write_all(fd, line.data, line.size) == 0;
}
