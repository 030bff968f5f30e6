#include "view/gap.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MAX_MARK = 256 };

/* Returns how much is left unwritten. The descriptor may have been left non-blocking by whoever
 * shares it. */
static size_t write_most(int fd, const char *bytes, size_t size)
{
    while (size > 0) {
        ssize_t written = write(fd, bytes, size);
        if (written >= 0) {
            bytes += written;
            size -= (size_t)written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            break;
        }
    }
    return size;
}

static bool mark(struct gap *gap, int fd)
{
    char text[MAX_MARK];
    snprintf(text, sizeof text, "\nslicerun: warning: a gap of %" PRIu64 " bytes is here: %s\n",
             gap->bytes, strerror(gap->cause));
    if (write_most(fd, text, strlen(text)) > 0)
        return false;
    gap->bytes = 0;
    return true;
}

int gap_write(struct gap *gap, int fd, const char *bytes, size_t size)
{
    size_t lost = gap->bytes == 0 || mark(gap, fd) ? write_most(fd, bytes, size) : size;
    if (lost == 0)
        return 0;
    gap->bytes += lost;
    gap->cause = errno;
    return gap->cause;
}
