#include "job/invocation.h"

#include "base/file.h"
#include "io/process.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

int print(const struct buf *text, struct error *err)
{
    if (text->failed)
        return error_set(err, "out of memory");
    if (fd_write_all(STDOUT_FILENO, text->data, text->size) == 0)
        return 0;
    return errno == EPIPE ? EXIT_SIGNAL_BASE + SIGPIPE
                          : error_errno(err, "cannot write standard output");
}
