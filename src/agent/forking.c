#include "agent/forking.h"

#include "base/file.h"
#include "base/text.h"
#include "wire/wire.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define FORK_FD_VARIABLE "SLICERUN_FORK_FD"

enum { MAX_FORKED_WORKERS = 256, MAX_ANSWER = 16 * MAX_FORKED_WORKERS };

/* Importing these opens no device, and their C code reads no variable that differs between ranks.
 * The task checks all that can be seen from Python. */
static const char SAFE_PACKAGES[] =
    "PIL accelerate datasets evaluate flax fsspec huggingface_hub jax numpy optax pandas peft "
    "safetensors scipy sklearn tokenizers torch torch_tpu torch_xla torchvision tqdm transformers "
    "trl yaml";

static bool is_alike(const struct spawn *a, const struct spawn *b)
{
    bool is_same = a->argv.count == b->argv.count && a->edits.count == b->edits.count;
    for (size_t i = 0; is_same && i < a->argv.count; i++)
        is_same = text_equal(a->argv.items[i], b->argv.items[i]);
    for (size_t i = 0; is_same && i < a->edits.count; i++) {
        const struct env_var *ours = &a->edits.vars[i];
        const struct env_var *theirs = &b->edits.vars[i];
        is_same = text_equal(ours->name, theirs->name) && !ours->value == !theirs->value;
    }
    return is_same;
}

bool forking_suits(const struct spawn *spawns, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        if (!is_alike(spawns, &spawns[i]))
            return false;
    }
    /* A script in the interpreter's place may treat each rank differently, as for numactl. */
    return count > 1 && count <= MAX_FORKED_WORKERS && file_is_binary(spawns->argv.items[0]);
}

/* Fields end with NUL: the packages, then for each of the others its variables and an empty one. */
static int write_orders(const struct spawn *spawns, size_t count)
{
    SCOPED_BUF orders = {0};
    buf_append(&orders, SAFE_PACKAGES, sizeof SAFE_PACKAGES);
    for (const struct spawn *other = spawns + 1; other < spawns + count; other++) {
        for (size_t i = 0; i < other->edits.count; i++) {
            const struct env_var *var = &other->edits.vars[i];
            if (!text_equal(var->value, spawns->edits.vars[i].value)) {
                buf_printf(&orders, "%s=%s", var->name, var->value);
                buf_putc(&orders, '\0');
            }
        }
        buf_putc(&orders, '\0');
    }
    return fd_from_bytes(&orders);
}

static void on_readable(void *context)
{
    struct forking *forking = context;
    char chunk[MAX_ANSWER];
    ssize_t got = read(forking->socket, chunk, sizeof chunk);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (got > 0)
        buf_append(&forking->answer, chunk, (size_t)got);
    if (got <= 0 || chunk[got - 1] == '\n' || forking->answer.size > MAX_ANSWER)
        forking->on_answer(forking->context);
}

pid_t forking_start(struct forking *forking, const struct spawn *spawns, size_t count,
                    struct error *err)
{
    int ends[2];
    SCOPED_FD orders = write_orders(spawns, count);
    if (orders < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(err, "cannot make a socket");
    SCOPED_FD tasks_end = ends[1];

    /* Its own descriptors, the socket, the orders, then all but the input of each of the others. */
    SCOPED_ARENA arena = {0};
    struct numbers fds = {0};
    for (size_t i = 0; i < count; i++) {
        for (size_t fd = i ? STDOUT_FILENO : STDIN_FILENO; fd < spawns[i].fd_count; fd++)
            numbers_push(&arena, &fds, spawns[i].fds[fd]);
        if (i == 0) {
            numbers_push(&arena, &fds, tasks_end);
            numbers_push(&arena, &fds, orders);
        }
    }
    struct spawn first = *spawns;
    first.fds = fds.at;
    first.fd_count = fds.count;
    first.edits = (struct env){0};
    env_apply(&arena, &first.edits, spawns->edits);
    env_set_int(&arena, &first.edits, FORK_FD_VARIABLE, (long)spawns->fd_count);

    pid_t pid = process_spawn(&first, err);
    if (pid < 0) {
        fd_close(&ends[0]);
        return -1;
    }
    forking->socket = ends[0];
    forking->others = count - 1;
    forking->watch = watch_readable(forking->socket, on_readable, forking);
    return pid;
}

static bool is_living_child(pid_t pid)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid == 0;
}

struct numbers forking_pids(struct arena *arena, const struct forking *forking)
{
    struct numbers pids = {0};
    const char *answer = buf_text(&forking->answer);
    struct strings words = strings_split(arena, answer, ' ');
    for (size_t i = 0; i < words.count; i++) {
        int pid;
        if (text_to_int(words.items[i], 1, INT_MAX, &pid) && is_living_child(pid))
            numbers_push(arena, &pids, pid);
    }
    bool is_whole = text_ends_with(answer, "\n") && pids.count == forking->others;
    return is_whole ? pids : (struct numbers){0};
}

void forking_end(struct forking *forking, bool releases)
{
    static const char ONE_BYTE_EACH[MAX_FORKED_WORKERS] = {0};
    if (releases)
        wire_send(forking->socket, ONE_BYTE_EACH, forking->others + 1);
    watch_stop(&forking->watch);
    fd_close(&forking->socket);
    buf_free(&forking->answer);
}
