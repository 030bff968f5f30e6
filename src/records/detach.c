/* Lets a launcher outlive the terminal, while errors in starting still reach the user. */
#include "records/record.h"

#include "base/file.h"
#include "io/process.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

static int parent_fd = -1;

int detach_begin(struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "cannot detach");
    pid_t child = fork();
    if (child < 0)
        return error_errno(err, "cannot detach");
    if (child == 0) {
        close(ends[0]);
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        parent_fd = ends[1];
        return 0;
    }
    close(ends[1]);
    char sign;
    _exit(fd_read_exactly(ends[0], &sign, 1) == 0 ? EXIT_SUCCESS : process_wait(child));
}

int detach_commit(const struct record *record, struct error *err)
{
    SCOPED_ARENA arena = {0};
    const char *path = arena_printf(&arena, "%s/" RECORD_OUTPUT_FILE, record->folder);
    SCOPED_FD output = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (output < 0)
        return error_errno(err, "cannot create %s", path);
    prctl(PR_SET_PDEATHSIG, 0);
    setsid();
    process_silence(STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    fd_write_all(parent_fd, "", 1);
    fd_close(&parent_fd);
    return 0;
}
