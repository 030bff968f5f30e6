#include "hosts/route/route.h"

#include "base/file.h"
#include "io/process.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef SYS_pidfd_open /* in older headers; the number is the same on x86-64 and arm64 */
#define SYS_pidfd_open 434
#endif

enum { MAX_MESSAGES = 1 << 20, FIRST_PAUSE_US = 50, LONGEST_PAUSE_US = 10000 };

struct route route_local(struct arena *arena, const struct install *install, const char *name,
                         struct env edits, bool uses_sudo)
{
    struct route route = {.name = name, .edits = edits};
    if (uses_sudo) {
        /* sudo empties the environment. */
        struct env inherited = env_from_strings(arena, environ);
        struct env kept = {0};
        env_set(arena, &kept, "HOME", env_get(inherited, "HOME"));
        env_set(arena, &kept, "PATH", env_get(inherited, "PATH"));
        env_apply(arena, &kept, edits);
        strings_extend(arena, &route.argv, STRINGS("sudo", "-n", "env"));
        strings_extend(arena, &route.argv, env_to_strings(arena, kept));
    }
    strings_extend(arena, &route.argv, STRINGS(install->executable, "agent"));
    return route;
}

int route_open(const struct route *route, enum route_purpose purpose, struct stream *stream,
               struct error *err)
{
    bool installs = purpose == FOR_INSTALL;
    SCOPED_FD archive = installs ? bundle_open_archive(route->bundle, err) : -1;
    if (installs && archive < 0)
        return -1;
    int to_agent[2] = {-1, -1};
    int from_agent[2] = {-1, -1};
    *stream = (struct stream){.pid = -1, .messages_fd = memfd_create("messages", MFD_CLOEXEC)};
    if (stream->messages_fd < 0 || pipe2(to_agent, O_CLOEXEC) < 0 ||
        pipe2(from_agent, O_CLOEXEC) < 0) {
        error_errno(err, "cannot open a stream to %s", route->name);
    } else {
        /* In a session of its own, Ctrl-C reaches the launcher alone, which ends the job. */
        int fds[] = {installs ? archive : to_agent[0], from_agent[1], stream->messages_fd};
        stream->pid =
            process_spawn(&(struct spawn){.argv = installs ? route->install_argv : route->argv,
                                          .edits = route->edits,
                                          .fds = fds,
                                          .fd_count = COUNT_OF(fds),
                                          .in_new_session = true,
                                          .signal_if_orphaned = route->is_remote ? SIGTERM : 0},
                          err);
    }
    fd_close(&to_agent[0]);
    fd_close(&from_agent[1]);
    stream->write_fd = to_agent[1];
    stream->read_fd = from_agent[0];
    if (stream->pid > 0)
        return 0;
    fd_close(&stream->write_fd);
    fd_close(&stream->read_fd);
    fd_close(&stream->messages_fd);
    return -1;
}

static bool has_exited(pid_t pid)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0 || info.si_pid == pid;
}

static void await_exit(pid_t pid, int patience_ms)
{
    SCOPED_FD process = (int)syscall(SYS_pidfd_open, pid, 0);
    if (process >= 0 &&
        poll(&(struct pollfd){.fd = process, .events = POLLIN}, 1, patience_ms) >= 0)
        return;
    /* Before Linux 5.3, or after a signal. */
    long left_us = 1000L * patience_ms;
    for (long pause = FIRST_PAUSE_US; left_us > 0 && !has_exited(pid); left_us -= pause) {
        pause += pause < LONGEST_PAUSE_US ? pause / 2 : 0;
        usleep((useconds_t)pause);
    }
}

int stream_finish(struct stream *stream, int patience_ms, struct buf *messages)
{
    if (patience_ms > 0)
        await_exit(stream->pid, patience_ms);
    kill(stream->pid, SIGKILL);
    int status = process_wait(stream->pid);
    stream->pid = -1;
    if (messages && lseek(stream->messages_fd, 0, SEEK_SET) == 0)
        fd_read_all(stream->messages_fd, MAX_MESSAGES, messages);
    fd_close(&stream->messages_fd);
    return status;
}
