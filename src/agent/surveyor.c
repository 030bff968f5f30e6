#include "agent/surveyor.h"

#include "base/file.h"
#include "io/pacemaker.h"
#include "io/process.h"
#include "wire/agent_protocol.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

static void put_answer(struct buf *out, const struct survey *survey)
{
    size_t start = wire_begin(out, AGENT_SURVEYED);
    survey_put(out, survey);
    wire_end(out, start);
}

/* The agent's handlers would tell its own event loop of a signal that was meant for this child. */
static void leave_agent(const struct channel *launcher)
{
    static const int WATCHED[] = {SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2, SIGCHLD};
    for (size_t i = 0; i < COUNT_OF(WATCHED); i++)
        signal(WATCHED[i], SIG_DFL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    close(launcher->read_fd);
    close(launcher->write_fd);
    process_silence(STDIN_FILENO);
    process_silence(STDOUT_FILENO);
}

static int survey_into(int fd, const struct survey_request *request, bool is_claimed_elsewhere)
{
    SCOPED_ARENA arena = {0};
    SCOPED_BUF out = {0};
    struct survey survey;
    survey_run(&arena, request, &survey);
    survey.is_claimed_elsewhere = is_claimed_elsewhere;
    put_answer(&out, &survey);
    return fd_write_all(fd, out.data, out.size) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* Returns the child's exit status. */
static int collect(struct surveyor *surveyor)
{
    channel_close(&surveyor->child);
    int status = process_wait(surveyor->pid);
    surveyor->pid = 0;
    return status;
}

static void answer_with_problem(const struct surveyor *surveyor, const struct error *problem)
{
    put_answer(&surveyor->launcher->outgoing,
               &(struct survey){.has_failed = true, .problem = *problem});
    pacemaker_flush(surveyor->launcher);
}

static bool on_answer(void *context, struct frame *frame)
{
    struct surveyor *surveyor = context;
    struct buf *out = &surveyor->launcher->outgoing;
    size_t start = wire_begin(out, AGENT_SURVEYED);
    buf_append(out, frame->next, frame->left);
    wire_end(out, start);
    pacemaker_flush(surveyor->launcher);
    collect(surveyor);
    return true;
}

static void on_end(void *surveyor, UNUSED bool is_garbled)
{
    struct error problem;
    error_set(&problem, "the survey of this host ended with status %d", collect(surveyor));
    answer_with_problem(surveyor, &problem);
}

void surveyor_start(struct surveyor *surveyor, const struct survey_request *request,
                    bool is_claimed_elsewhere)
{
    int ends[2] = {-1, -1};
    bool has_socket = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0;
    int spare = has_socket ? fcntl(ends[0], F_DUPFD_CLOEXEC, 0) : -1;
    pid_t pid = spare >= 0 ? fork() : -1;
    if (pid == 0) {
        leave_agent(surveyor->launcher);
        _exit(survey_into(ends[1], request, is_claimed_elsewhere));
    }
    fd_close(&ends[1]);
    if (pid < 0) {
        struct error problem;
        error_errno(&problem, "cannot start the survey of this host");
        answer_with_problem(surveyor, &problem);
        fd_close(&ends[0]);
        fd_close(&spare);
        return;
    }
    channel_free(&surveyor->child);
    surveyor->pid = pid;
    surveyor->child =
        (struct channel){.context = surveyor, .on_frame = on_answer, .on_end = on_end};
    channel_open(&surveyor->child, ends[0], spare);
}

void surveyor_stop(struct surveyor *surveyor)
{
    if (surveyor->pid > 0)
        kill(surveyor->pid, SIGKILL); /* the agent's guardian collects it */
    surveyor->pid = 0;
    channel_free(&surveyor->child);
}
