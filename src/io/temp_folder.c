#include "io/temp_folder.h"

#include "base/file.h"
#include "io/process.h"
#include "wire/wire.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* Answers with errno or 0, and then the name. */
static _Noreturn void keep(int lifeline, char *pattern)
{
    setsid();
    int cause = mkdtemp(pattern) ? 0 : errno;
    wire_send(lifeline, &cause, sizeof cause);
    wire_send(lifeline, pattern, strlen(pattern));
    char nothing;
    fd_read_exactly(lifeline, &nothing, 1);
    if (!cause)
        folder_remove(pattern);
    _exit(EXIT_SUCCESS);
}

char *temp_folder_create(struct temp_folder *temp, char *pattern)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return NULL;
    *temp = (struct temp_folder){.keeper = fork(), .lifeline = ends[0]};
    if (temp->keeper == 0) {
        close(ends[0]);
        keep(ends[1], pattern);
    }
    fd_close(&ends[1]);
    int cause;
    if (temp->keeper < 0 || fd_read_exactly(ends[0], &cause, sizeof cause) < 0 ||
        fd_read_exactly(ends[0], pattern, strlen(pattern)) < 0)
        return NULL;
    errno = cause;
    return cause ? NULL : pattern;
}

void temp_folder_release(struct temp_folder *temp)
{
    if (temp->keeper > 0) {
        kill(temp->keeper, SIGKILL);
        process_wait(temp->keeper);
    }
    if (temp->keeper)
        close(temp->lifeline);
    *temp = (struct temp_folder){0};
}
