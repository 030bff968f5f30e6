/* Starts programs. libuv's own spawn is not used, since it cannot tie a child's life to ours. */
#pragma once

#include "base/arena.h"
#include "base/env.h"
#include "base/error.h"

#include <signal.h>
#include <sys/types.h>

struct spawn {
    struct strings argv; /* the program is looked up in the PATH of the new environment */
    struct env edits;    /* to this process's environment */
    const char *folder;  /* NULL: this one's */

    /* The child's descriptor i is fds[i]. A negative one, or a missing standard one, is /dev/null.
     */
    const int *fds;
    size_t fd_count;

    bool in_new_session;
    int signal_if_orphaned; /* or 0 */
};

/* Returns the pid, or -1 with both `err` and errno set. The child may lock as much memory as the
 * hard limit allows. */
pid_t process_spawn(const struct spawn *spawn, struct error *err);

/* Blocks, and returns the status as a shell would. */
int process_wait(pid_t pid);
int process_exit_status(int wait_status);

/* "exited with status 3" or "was killed by SIGSEGV (signal 11)". */
const char *process_describe_end(struct arena *arena, int wait_status);

/* Runs a program to its end. Returns its exit status, or -1 if it could not be started. */
int process_capture(struct strings argv, struct env edits, struct buf *out, struct buf *messages,
                    struct error *err);

/* Likewise, with `input` as its standard input. */
int process_feed(struct strings argv, struct env edits, const struct buf *input, struct buf *out,
                 struct buf *messages, struct error *err);

/* Like process_capture, but it kills the program and returns -1 once the time is up. */
int process_ask(struct strings argv, struct env edits, int patience_ms, struct buf *out,
                struct buf *messages, struct error *err);

/* The executable file that `name` stands for, or NULL. */
const char *process_find(struct arena *arena, const char *name, const char *path_variable);

/* Lifts the soft limit on descriptors to the hard one. */
void process_allow_many_files(void);

/* Points a standard descriptor at /dev/null. */
void process_silence(int fd);

/* Sends the SIGTERM of `slicerun stop`. It bears a mark, since its sender may be in another pid
 * namespace. Returns as kill(2) does. */
int process_request_stop(pid_t pid);

/* Safe in a signal handler. */
bool process_is_stop_request(const siginfo_t *info);
