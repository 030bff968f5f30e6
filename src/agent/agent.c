#include "agent/agent.h"

#include "agent/lookout.h"
#include "agent/notices.h"
#include "agent/surveyor.h"
#include "agent/tasks.h"
#include "base/file.h"
#include "base/timeouts.h"
#include "doctor/checkup/fixes.h"
#include "io/process.h"
#include "io/runtime.h"
#include "machine/machine.h"
#include "wire/agent_protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ENDING_KEY = 0, SURVEY_RETRY_MS = 2 };

struct agent {
    struct channel channel;
    struct tasks *tasks;     /* NULL between jobs */
    struct tracing *tracing; /* NULL unless the job is traced */
    struct watch *heartbeat;
    int silent_beats;

    const char *root;
    int ending_lock;
    int claim_lock;
    struct arena arena; /* holds the survey that is waiting */
    struct survey_request request;
    struct watch *survey_timer;
    int survey_tries;
    struct surveyor surveyor;
};

static void send_empty(struct agent *agent, enum agent_message type)
{
    wire_end(&agent->channel.outgoing, wire_begin(&agent->channel.outgoing, type));
    channel_flush(&agent->channel);
}

static void on_tasks_done(void *context)
{
    struct agent *agent = context;
    agent->tasks = NULL;
    tracing_close(&agent->tracing);
    if (agent->channel.is_open)
        send_empty(agent, AGENT_DONE);
    else
        loop_stop();
}

static void hang_up(struct agent *agent)
{
    channel_close(&agent->channel);
    watch_stop(&agent->heartbeat);
    watch_stop(&agent->survey_timer);
    surveyor_stop(&agent->surveyor);
    if (!agent->tasks) {
        loop_stop();
        return;
    }
    /* Nobody waits for this job any more, so the next one on this host has to. */
    if (agent->ending_lock < 0)
        agent->ending_lock = runtime_lock(agent->root, ENDING_KEY, LOCK_SHARED);
    tasks_abandon(agent->tasks);
}

static void on_end(void *agent, UNUSED bool is_garbled)
{
    hang_up(agent);
}

static void on_signal(void *agent, UNUSED int signal)
{
    hang_up(agent);
}

static void on_notice(void *agent, UNUSED int signal)
{
    send_empty(agent, AGENT_NOTICE);
}

/* Counts beats and not time, so that a pause of this process is not taken for silence. */
static void on_heartbeat(void *context)
{
    struct agent *agent = context;
    if (++agent->silent_beats > AGENT_SILENT_BEATS)
        hang_up(agent);
    else
        send_empty(agent, AGENT_HEARTBEAT);
}

static bool is_earlier_job_ending(const struct agent *agent)
{
    SCOPED_FD lock = runtime_lock(agent->root, ENDING_KEY, LOCK_ALONE);
    return lock < 0 && errno == EAGAIN;
}

static bool is_claimed_elsewhere(struct agent *agent)
{
    if (!agent->request.claim || agent->claim_lock >= 0)
        return false;
    agent->claim_lock = runtime_lock(agent->root, agent->request.claim, LOCK_ALONE);
    return agent->claim_lock < 0 && errno == EAGAIN;
}

static void try_survey(void *context)
{
    struct agent *agent = context;
    if (agent->request.awaits_chips &&
        agent->survey_tries++ < EARLIER_JOB_PATIENCE_MS / SURVEY_RETRY_MS &&
        is_earlier_job_ending(agent))
        return;
    watch_stop(&agent->survey_timer);
    surveyor_start(&agent->surveyor, &agent->request, is_claimed_elsewhere(agent));
    arena_free(&agent->arena);
}

static void begin_survey(struct agent *agent, struct frame *frame)
{
    uint32_t timeout_ms = frame_u32(frame);
    frame_fields(&agent->arena, frame, SURVEY_REQUEST_FIELDS, &agent->request);
    if (frame->malformed)
        return;
    watch_stop(&agent->heartbeat);
    if (timeout_ms)
        agent->heartbeat = watch_timer(timeout_ms / BEATS_PER_TIMEOUT, on_heartbeat, agent);
    agent->survey_timer = watch_timer(SURVEY_RETRY_MS, try_survey, agent);
    agent->survey_tries = 0;
    try_survey(agent);
}

static void apply_fixes(struct frame *frame)
{
    SCOPED_ARENA arena = {0};
    struct fixes fixes;
    frame_fields(&arena, frame, FIXES_FIELDS, &fixes);
    if (!frame->malformed)
        fixes_apply(fixes, env_from_strings(&arena, environ));
}

static void stop_tasks(struct tasks *tasks, struct frame *frame)
{
    int signal = (int)frame_u32(frame);
    uint32_t grace_ms = frame_u32(frame);
    tasks_stop(tasks, signal, grace_ms, frame_u32(frame));
}

/* An order about a job may cross the news that the job is done. */
static bool on_frame(void *context, struct frame *frame)
{
    struct agent *agent = context;
    agent->silent_beats = 0;
    bool is_busy = agent->tasks || agent->surveyor.pid || agent->survey_timer;
    switch (frame->type) {
    case AGENT_HEARTBEAT:
        return true;
    case AGENT_SURVEY:
        if (is_busy)
            return false;
        begin_survey(agent, frame);
        return true;
    case AGENT_FIX:
        if (!is_busy)
            apply_fixes(frame);
        return !is_busy;
    case AGENT_TRACE:
        if (is_busy || agent->tracing)
            return false;
        agent->tracing = tracing_open(frame, &agent->channel);
        return true;
    case AGENT_START:
        if (is_busy)
            return false;
        agent->tasks = tasks_start(frame, &agent->channel, agent->tracing, on_tasks_done, agent);
        return true;
    case AGENT_CREDIT:
        if (agent->tasks)
            tasks_add_credit(agent->tasks, frame_u32(frame));
        return true;
    case AGENT_TELL:
        if (agent->tasks)
            tasks_tell(agent->tasks, frame_string(frame));
        return true;
    case AGENT_SIGNAL:
        if (agent->tasks)
            tasks_signal(agent->tasks, frame_u32(frame) == 1 ? SIGUSR1 : SIGUSR2);
        return true;
    case AGENT_ASK_PULSE:
        if (agent->tasks)
            lookout_send_pulse(tasks_lookout(agent->tasks));
        return true;
    case AGENT_ASK_STACKS:
        if (agent->tasks)
            lookout_send_stacks(tasks_lookout(agent->tasks));
        return true;
    case AGENT_STOP:
        if (agent->tasks)
            stop_tasks(agent->tasks, frame);
        return true;
    default:
        return false;
    }
}

static int serve(pid_t guardian, const sigset_t *mask)
{
    children_adopt_orphans();
    SCOPED_ARENA arena = {0};
    struct agent agent = {.channel = {.context = &agent, .on_frame = on_frame, .on_end = on_end},
                          .surveyor = {.launcher = &agent.channel},
                          .root = machine_root(env_from_strings(&arena, environ)),
                          .ending_lock = -1,
                          .claim_lock = -1};
    struct watch *signals[] = {
        watch_signal(SIGTERM, on_signal, &agent), watch_signal(SIGINT, on_signal, &agent),
        watch_signal(SIGHUP, on_signal, &agent), watch_signal(SIGUSR1, on_notice, &agent)};
    sigprocmask(SIG_SETMASK, mask, NULL);
    prctl(PR_SET_PDEATHSIG, SIGTERM);

    if (getppid() == guardian) {
        /* Copies, so that the stream ends only when the processes of this host have. */
        channel_open(&agent.channel, fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0),
                     fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
        struct buf *out = &agent.channel.outgoing;
        buf_puts(out, AGENT_MARKER);
        size_t start = wire_begin(out, AGENT_HELLO);
        wire_put_u32(out, AGENT_PROTOCOL_VERSION);
        wire_end(out, start);
        channel_flush(&agent.channel);
        loop_run();
    }
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        watch_stop(&signals[i]);
    tracing_close(&agent.tracing);
    surveyor_stop(&agent.surveyor);
    channel_free(&agent.channel);
    arena_free(&agent.arena);
    return EXIT_SUCCESS;
}

/* Asking the metadata server blocks, so the process with nothing else to do asks. */
static int await_server(pid_t server, const sigset_t *wakers)
{
    const struct timespec interval = {.tv_sec = NOTICE_INTERVAL_MS / 1000};
    struct notices notices = {0};
    int wait_status = 0;
    while (waitpid(server, &wait_status, WNOHANG) == 0) {
        if (sigtimedwait(wakers, NULL, &interval) < 0 && errno == EAGAIN && notices_poll(&notices))
            kill(server, SIGUSR1);
    }
    return process_exit_status(wait_status);
}

/* The agent is two processes, so that killing either leaves the other to end the job. */
int agent_main(void)
{
    prctl(PR_SET_NAME, "slicerun-agent");
    children_adopt_orphans();
    sigset_t wakers;
    sigset_t original;
    sigemptyset(&wakers);
    sigaddset(&wakers, SIGCHLD);
    sigaddset(&wakers, SIGUSR1);
    sigprocmask(SIG_BLOCK, &wakers, &original);

    pid_t guardian = getpid();
    pid_t server = fork();
    if (server == 0)
        return serve(guardian, &original);
    if (server < 0) {
        perror("slicerun: cannot start the agent");
        return EXIT_FAILURE;
    }
    int status = await_server(server, &wakers);
    while (children_kill() > 0) {
        for (pid_t pid = wait(NULL); pid > 0;)
            pid = waitpid(-1, NULL, WNOHANG);
    }
    return status;
}
