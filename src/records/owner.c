/* How a launcher shows that it runs a job, and is asked to stop.
 *
 * It locks the file `lock` in the job's folder, which every container that shares the folder can
 * see. It also locks a spare record in its memory, which /proc shows whatever has become of the
 * folder. Unlike a stored pid, a lock cannot outlive its process. */
#include "records/record.h"

#include "base/file.h"
#include "base/message.h"
#include "base/task_queue.h"
#include "base/timeouts.h"
#include "io/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* The bytes of either file. A request is a read lock, since that needs neither room on the disk,
 * nor the right to write, nor a pid that means the same on both sides. */
enum { OWNED_BYTE, REQUEST_BYTE, HEARD_BYTE };

enum { LISTEN_MS = 250, POLL_MS = 10 };

/* The latest job's. They stay open until the process exits. */
static atomic_int own_fds[2];

static int lock_byte(int fd, short type, off_t byte)
{
    return fcntl(fd, F_SETLK, &(struct flock){.l_type = type, .l_start = byte, .l_len = 1});
}

/* Returns 1 if another process has locked the byte, 0 if none has, or -1. */
static int find_holder(int fd, off_t byte, pid_t *pid)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = byte, .l_len = 1};
    if (fcntl(fd, F_GETLK, &lock) < 0)
        return -1;
    if (pid)
        *pid = lock.l_pid;
    return lock.l_type != F_UNLCK;
}

static const char *lock_path(struct arena *arena, const struct record *record)
{
    return arena_printf(arena, "%s/lock", record->folder);
}

int owner_lock(const struct record *record, struct error *err)
{
    SCOPED_ARENA arena = {0};
    const char *path = lock_path(&arena, record);
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_errno(err, "cannot create %s", path);
    if (lock_byte(fd, F_WRLCK, OWNED_BYTE) < 0) {
        say("warning: cannot lock %s (%s), so `slicerun stop` may not find this job; "
            "if so, signal process %d",
            path, strerror(errno), getpid());
        /* A file that is not empty tells readers that the missing lock means nothing. */
        dprintf(fd, "%d\n", getpid());
    }
    return fd;
}

/* A thread of its own, since a lock on a network disk may block. */
static void *await_request(UNUSED void *context)
{
    for (;; usleep(LISTEN_MS * 1000)) {
        for (size_t i = 0; i < COUNT_OF(own_fds); i++) {
            if (find_holder(own_fds[i], REQUEST_BYTE, NULL) > 0) {
                lock_byte(own_fds[i], F_WRLCK, HEARD_BYTE);
                process_request_stop(getpid());
                return NULL;
            }
        }
    }
}

void owner_serve(int lock, const struct buf *text)
{
    int spare = memfd_create(RECORD_SPARE_NAME, MFD_CLOEXEC);
    if (spare >= 0 && (fd_write_all(spare, text->data, text->size) < 0 ||
                       lock_byte(spare, F_WRLCK, OWNED_BYTE) < 0))
        fd_close(&spare);
    own_fds[0] = lock;
    own_fds[1] = spare;
    static bool is_listening;
    pthread_t thread;
    if (!is_listening && thread_start(&thread, await_request, NULL) == 0) {
        is_listening = true;
        pthread_detach(thread);
    }
}

/* Opens whichever file a launcher has locked. Otherwise errno is ENOENT only if there is none. */
static int open_held(const struct record *record)
{
    int fd = record->spare ? open(record->spare, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    if (fd >= 0 && find_holder(fd, OWNED_BYTE, NULL) > 0)
        return fd;
    fd_close(&fd);
    SCOPED_ARENA arena = {0};
    fd = open(lock_path(&arena, record), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    int held = fd < 0 ? -1 : find_holder(fd, OWNED_BYTE, NULL);
    if (held > 0)
        return fd;
    if (held == 0)
        errno = lseek(fd, 0, SEEK_END) > 0 ? ENOLCK : ENOENT;
    fd_close(&fd);
    return -1;
}

bool record_is_running(const struct record *record)
{
    SCOPED_FD fd = open_held(record);
    return fd >= 0;
}

bool record_is_owned(const struct record *record)
{
    SCOPED_FD fd = open_held(record);
    return fd >= 0 || errno != ENOENT;
}

int record_request_stop(const struct record *record, struct error *err)
{
    SCOPED_FD fd = open_held(record);
    pid_t owner = 0;
    if (fd < 0 || find_holder(fd, OWNED_BYTE, &owner) <= 0)
        return 0;
    if (owner > 0 && process_request_stop(owner) == 0) {
        kill(owner, SIGCONT);
        return 0;
    }
    /* This fails for a launcher of an earlier version, which has locked every byte. */
    bool has_asked = lock_byte(fd, F_RDLCK, REQUEST_BYTE) == 0;
    for (int ms = 0; has_asked && ms < STOP_REQUEST_PATIENCE_MS; ms += POLL_MS) {
        if (find_holder(fd, HEARD_BYTE, NULL) > 0 || find_holder(fd, OWNED_BYTE, NULL) == 0)
            return 0;
        usleep(POLL_MS * 1000);
    }
    error_set(err,
              "job %s is running, but its launcher does not answer, and cannot be signalled "
              "from here",
              record->id);
    return error_hint(err,
                      "run `slicerun stop %s` on the machine, or in the container, that "
                      "started it",
                      record->id);
}
