#include "io/process.h"

#include "base/file.h"
#include "base/text.h"
#include "io/loop.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STANDARD_FDS = 3, MAX_CAPTURE = 16 << 20, MAX_FILES = 1 << 20, POLL_US = 250 };

#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"

struct child_failure {
    bool is_folder;
    int cause;
};

struct child {
    const struct spawn *spawn;
    const char *program;
    struct strings env;
    int *sources; /* room for each of its descriptors */
    pid_t parent;
    struct child_failure failure; /* which it writes itself */
};

const char *process_find(struct arena *arena, const char *name, const char *path_variable)
{
    if (strchr(name, '/'))
        return file_is_regular(name) && access(name, X_OK) == 0 ? name : NULL;
    struct strings folders =
        strings_split(arena, path_variable ? path_variable : DEFAULT_PATH, ':');
    for (size_t i = 0; i < folders.count; i++) {
        const char *path =
            arena_printf(arena, "%s/%s", *folders.items[i] ? folders.items[i] : ".", name);
        if (file_is_regular(path) && access(path, X_OK) == 0)
            return path;
    }
    return NULL;
}

void process_silence(int fd)
{
    int null = open("/dev/null", O_RDWR);
    if (null >= 0 && null != fd) {
        dup2(null, fd);
        close(null);
    }
}

/* A source that is also a target is first moved out of the way. */
static bool place_fds(const struct spawn *spawn, int *sources)
{
    int count = spawn->fd_count < STANDARD_FDS ? STANDARD_FDS : (int)spawn->fd_count;
    for (int i = 0; i < count; i++) {
        sources[i] = (size_t)i < spawn->fd_count ? spawn->fds[i] : -1;
        if (sources[i] < 0 || sources[i] >= count)
            continue;
        sources[i] = fcntl(sources[i], F_DUPFD_CLOEXEC, count);
        if (sources[i] < 0)
            return false;
    }
    for (int i = 0; i < count; i++) {
        if (sources[i] < 0)
            process_silence(i);
        else if (dup2(sources[i], i) < 0)
            return false;
    }
    return true;
}

static void reset_signals(void)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

/* libtpu locks the buffers that it shares with the chips. */
static void allow_locked_memory(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur < limit.rlim_max) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_MEMLOCK, &limit);
    }
}

/* Runs in the parent's memory, so it must not allocate, and no handler may run in it. */
static _Noreturn void become(struct child *child)
{
    const struct spawn *spawn = child->spawn;
    if (spawn->in_new_session)
        setsid();
    prctl(PR_SET_PDEATHSIG, spawn->signal_if_orphaned);
    if (getppid() != child->parent)
        _exit(EXIT_CANNOT_EXECUTE);
    reset_signals();
    allow_locked_memory();

    child->failure.is_folder = spawn->folder && chdir(spawn->folder) < 0;
    if (!child->failure.is_folder && place_fds(spawn, child->sources))
        execvpe(child->program, (char *const *)spawn->argv.items, (char *const *)child->env.items);
    child->failure.cause = errno;
    _exit(EXIT_CANNOT_EXECUTE);
}

/* Returns once the child runs its program or has failed to. vfork spares the copying of page
 * tables, and posix_spawn cannot set the signal for an orphan. */
static pid_t start_child(struct child *child)
{
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pid_t pid = vfork(); /* NOLINT(*vfork,*unsafe-functions,cert-msc*) */
    if (pid == 0)
        become(child); /* NOLINT(*Vfork) */
    if (pid < 0)
        child->failure.cause = errno;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return pid;
}

static pid_t spawn_failed(const struct spawn *spawn, struct child_failure failure,
                          struct error *err)
{
    errno = failure.cause;
    if (failure.is_folder)
        error_errno(err, "cannot enter the folder %s", spawn->folder);
    else
        error_errno(err, "cannot run %s", spawn->argv.items[0]);
    errno = failure.cause;
    return -1;
}

pid_t process_spawn(const struct spawn *spawn, struct error *err)
{
    SCOPED_ARENA arena = {0};
    struct env env = env_from_strings(&arena, environ);
    env_apply(&arena, &env, spawn->edits);
    const char *program = spawn->argv.items[0];
    if (!strchr(program, '/'))
        program = process_find(&arena, program, env_get(env, "PATH"));
    if (!program)
        return spawn_failed(spawn, (struct child_failure){.cause = ENOENT}, err);

    struct child child = {.spawn = spawn,
                          .program = program,
                          .env = env_to_strings(&arena, env),
                          .sources =
                              arena_array(&arena, spawn->fd_count + STANDARD_FDS, sizeof(int)),
                          .parent = getpid()};
    pid_t pid = start_child(&child);
    if (!child.failure.cause)
        return pid;
    if (pid > 0)
        process_wait(pid);
    return spawn_failed(spawn, child.failure, err);
}

int process_exit_status(int wait_status)
{
    return WIFSIGNALED(wait_status) ? EXIT_SIGNAL_BASE + WTERMSIG(wait_status)
                                    : WEXITSTATUS(wait_status);
}

int process_wait(pid_t pid)
{
    int status = 0;
    while (waitpid(pid, &status, 0) < 0 && errno == EINTR) {
    }
    return process_exit_status(status);
}

const char *process_describe_end(struct arena *arena, int wait_status)
{
#define NAME(signal) [signal] = #signal
    static const char *const NAMES[] = {
        NAME(SIGHUP),  NAME(SIGINT),  NAME(SIGQUIT), NAME(SIGILL),  NAME(SIGTRAP), NAME(SIGABRT),
        NAME(SIGBUS),  NAME(SIGFPE),  NAME(SIGKILL), NAME(SIGUSR1), NAME(SIGSEGV), NAME(SIGUSR2),
        NAME(SIGPIPE), NAME(SIGALRM), NAME(SIGTERM), NAME(SIGXCPU), NAME(SIGXFSZ), NAME(SIGSYS)};
#undef NAME
    if (!WIFSIGNALED(wait_status))
        return arena_printf(arena, "exited with status %d", WEXITSTATUS(wait_status));
    int number = WTERMSIG(wait_status);
    if ((size_t)number < COUNT_OF(NAMES) && NAMES[number])
        return arena_printf(arena, "was killed by %s (signal %d)", NAMES[number], number);
    return arena_printf(arena, "was killed by signal %d", number);
}

static void read_both(const int fds[2], struct buf *const into[2])
{
    struct pollfd polls[2] = {{.fd = fds[0], .events = POLLIN}, {.fd = fds[1], .events = POLLIN}};
    while (polls[0].fd >= 0 || polls[1].fd >= 0) {
        if (poll(polls, 2, -1) < 0)
            continue;
        for (int i = 0; i < 2; i++) {
            char chunk[16384];
            ssize_t got = polls[i].revents ? read(polls[i].fd, chunk, sizeof chunk) : -1;
            if (got > 0 && into[i] && into[i]->size < MAX_CAPTURE)
                buf_append(into[i], chunk, (size_t)got);
            if (got == 0)
                polls[i].fd = -1;
        }
    }
}

int process_capture(struct strings argv, struct env edits, struct buf *out, struct buf *messages,
                    struct error *err)
{
    return process_feed(argv, edits, NULL, out, messages, err);
}

int process_feed(struct strings argv, struct env edits, const struct buf *input, struct buf *out,
                 struct buf *messages, struct error *err)
{
    SCOPED_FD input_fd = input ? fd_from_bytes(input) : -1;
    int output[2] = {-1, -1};
    int errors[2] = {-1, -1};
    pid_t pid = -1;
    if ((input && input_fd < 0) || pipe2(output, O_CLOEXEC) < 0 || pipe2(errors, O_CLOEXEC) < 0) {
        error_errno(err, "cannot run %s", argv.items[0]);
    } else {
        int fds[] = {input_fd, output[1], errors[1]};
        pid = process_spawn(&(struct spawn){.argv = argv,
                                            .edits = edits,
                                            .fds = fds,
                                            .fd_count = COUNT_OF(fds),
                                            .signal_if_orphaned = SIGKILL},
                            err);
    }
    fd_close(&output[1]);
    fd_close(&errors[1]);
    if (pid > 0)
        read_both((int[]){output[0], errors[0]}, (struct buf *[]){out, messages});
    fd_close(&output[0]);
    fd_close(&errors[0]);
    return pid > 0 ? process_wait(pid) : -1;
}

static void read_back(int fd, struct buf *text)
{
    if (text && lseek(fd, 0, SEEK_SET) == 0)
        fd_read_all(fd, MAX_CAPTURE, text);
}

/* It writes to files, since a daemon that a wrapper leaves behind would keep a pipe open. */
int process_ask(struct strings argv, struct env edits, int patience_ms, struct buf *out,
                struct buf *messages, struct error *err)
{
    uint64_t deadline_ms = loop_now_ms() + (uint64_t)patience_ms;
    SCOPED_FD out_fd = fd_from_bytes(&(struct buf){0});
    SCOPED_FD messages_fd = fd_from_bytes(&(struct buf){0});
    if (out_fd < 0 || messages_fd < 0)
        return error_errno(err, "cannot run %s", argv.items[0]);
    pid_t pid = process_spawn(&(struct spawn){.argv = argv,
                                              .edits = edits,
                                              .fds = (int[]){-1, out_fd, messages_fd},
                                              .fd_count = STANDARD_FDS,
                                              .in_new_session = true,
                                              .signal_if_orphaned = SIGKILL},
                              err);
    if (pid < 0)
        return -1;
    int wait_status = 0;
    for (; waitpid(pid, &wait_status, WNOHANG) == 0; usleep(POLL_US)) {
        if (loop_now_ms() >= deadline_ms) {
            kill(-pid, SIGKILL);
            process_wait(pid);
            return error_set(err, "%s did not start within %g s", argv.items[0], patience_ms / 1e3);
        }
    }
    read_back(out_fd, out);
    read_back(messages_fd, messages);
    return process_exit_status(wait_status);
}

void process_allow_many_files(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < MAX_FILES) {
        limit.rlim_cur = limit.rlim_max < MAX_FILES ? limit.rlim_max : MAX_FILES;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

enum { STOP_MARK = 0x73746f70 }; /* "stop" */

int process_request_stop(pid_t pid)
{
    return sigqueue(pid, SIGTERM, (union sigval){.sival_int = STOP_MARK});
}

bool process_is_stop_request(const siginfo_t *info)
{
    return info->si_code == SI_QUEUE && info->si_value.sival_int == STOP_MARK;
}
