#include "agent/agent.h"

#include "agent/children.h"
#include "agent/survey.h"
#include "agent/workers.h"
#include "io/process.h"
#include "wire/agent_protocol.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

struct agent {
    struct channel channel;
    struct workers *workers; /* NULL between jobs */
    struct watch *heartbeat;
    int silent_beats;
};

static void send_empty(struct agent *agent, enum agent_message type)
{
    wire_end(&agent->channel.outgoing, wire_begin(&agent->channel.outgoing, type));
    channel_flush(&agent->channel);
}

static void on_workers_done(void *context)
{
    struct agent *agent = context;
    agent->workers = NULL;
    if (agent->channel.is_open)
        send_empty(agent, AGENT_DONE);
    else
        loop_stop();
}

static void hang_up(struct agent *agent)
{
    channel_close(&agent->channel);
    watch_stop(&agent->heartbeat);
    if (agent->workers)
        workers_abandon(agent->workers);
    else
        loop_stop();
}

static void on_end(void *agent, UNUSED bool is_garbled)
{
    hang_up(agent);
}

static void on_signal(void *agent, UNUSED int signal)
{
    hang_up(agent);
}

/* Counts beats and not time, so that a pause of this process is not taken for silence. */
static void on_heartbeat(void *context)
{
    struct agent *agent = context;
    if (++agent->silent_beats > HEARTBEATS_PER_TIMEOUT)
        hang_up(agent);
    else
        send_empty(agent, AGENT_HEARTBEAT);
}

static void answer_survey(struct agent *agent, struct frame *frame)
{
    SCOPED_ARENA arena = {0};
    uint32_t timeout_ms = frame_u32(frame);
    struct survey_request request = survey_take_request(&arena, frame);
    if (frame->malformed)
        return;
    watch_stop(&agent->heartbeat);
    if (timeout_ms)
        agent->heartbeat = watch_timer(timeout_ms / HEARTBEATS_PER_TIMEOUT, on_heartbeat, agent);

    struct survey survey;
    survey_run(&arena, &request, &survey);
    struct buf *out = &agent->channel.outgoing;
    size_t start = wire_begin(out, AGENT_SURVEYED);
    survey_put(out, &survey);
    wire_end(out, start);
    channel_flush(&agent->channel);
}

static void stop_workers(struct workers *workers, struct frame *frame)
{
    int signal = (int)frame_u32(frame);
    uint32_t grace_ms = frame_u32(frame);
    workers_stop(workers, signal, grace_ms, frame_u32(frame));
}

/* An order about a job may cross the news that the job is done. */
static bool on_frame(void *context, struct frame *frame)
{
    struct agent *agent = context;
    agent->silent_beats = 0;
    switch (frame->type) {
    case AGENT_HEARTBEAT:
        return true;
    case AGENT_SURVEY:
        if (!agent->workers)
            answer_survey(agent, frame);
        return !agent->workers;
    case AGENT_START:
        if (agent->workers)
            return false;
        agent->workers = workers_start(frame, &agent->channel, on_workers_done, agent);
        return true;
    case AGENT_CREDIT:
        if (agent->workers)
            workers_add_credit(agent->workers, frame_u32(frame));
        return true;
    case AGENT_TELL:
        if (agent->workers)
            workers_tell(agent->workers, frame_string(frame));
        return true;
    case AGENT_STOP:
        if (agent->workers)
            stop_workers(agent->workers, frame);
        return true;
    default:
        return false;
    }
}

static int serve(pid_t guardian)
{
    children_adopt_orphans();
    struct agent agent = {.channel = {.context = &agent, .on_frame = on_frame, .on_end = on_end}};
    struct watch *signals[] = {watch_signal(SIGTERM, on_signal, &agent),
                               watch_signal(SIGINT, on_signal, &agent),
                               watch_signal(SIGHUP, on_signal, &agent)};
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
    channel_free(&agent.channel);
    return EXIT_SUCCESS;
}

/* The agent is two processes, so that killing either leaves the other to end the job. */
int agent_main(void)
{
    prctl(PR_SET_NAME, "slicerun-agent");
    children_adopt_orphans();
    pid_t guardian = getpid();
    pid_t server = fork();
    if (server == 0)
        return serve(guardian);
    if (server < 0) {
        perror("slicerun: cannot start the agent");
        return EXIT_FAILURE;
    }
    int status = process_wait(server);
    while (children_kill() > 0) {
        for (pid_t pid = wait(NULL); pid > 0;)
            pid = waitpid(-1, NULL, WNOHANG);
    }
    return status;
}
