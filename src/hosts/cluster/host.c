#include "hosts/cluster/host.h"

#include "base/text.h"
#include "base/timeouts.h"
#include "hosts/cluster/cluster.h"
#include "hosts/route/ssh.h"
#include "io/pacemaker.h"

enum {
    MAX_RETRIES = 5,
    FIRST_RETRY_MS = 100,
};

static void open_route(struct host *host, enum route_purpose purpose);

const char *host_describe(const struct host *host)
{
    return arena_printf(host->cluster->arena, "worker %d (%s)", host->worker, host->route->name);
}

void host_send(struct host *host, size_t frame_start)
{
    wire_end(&host->channel.outgoing, frame_start);
    pacemaker_flush(&host->channel);
}

void host_hang_up(struct host *host)
{
    watch_stop(&host->retry_timer);
    pacemaker_stop(&host->channel);
    channel_free(&host->channel);
}

void host_collect(struct host *host)
{
    if (host->stream.pid > 0)
        stream_finish(&host->stream, host->route->is_remote ? 0 : EXIT_PATIENCE_MS, NULL);
}

static void lose(struct host *host, struct route_failure loss)
{
    const struct cluster_listener *listener = &host->cluster->listener;
    host->loss = loss;
    if (listener->on_lost)
        listener->on_lost(listener->context, host);
}

void host_give_up(struct host *host, const char *reason)
{
    pacemaker_stop(&host->channel);
    channel_close(&host->channel);
    host_collect(host);
    lose(host, (struct route_failure){.text = reason});
}

static void on_retry_due(void *context)
{
    struct host *host = context;
    watch_stop(&host->retry_timer);
    open_route(host, host->purpose);
}

static void on_ssh_ended_early(struct host *host, int status, const char *messages)
{
    if (host->purpose == FOR_INSTALL && status == 0) {
        host->has_installed = true;
        open_route(host, FOR_AGENT);
        return;
    }
    struct route_failure failure = ssh_explain(host->cluster->arena, status, messages);
    if (failure.verdict == ROUTE_NEEDS_BUNDLE && host->purpose == FOR_AGENT &&
        !host->has_installed) {
        open_route(host, FOR_INSTALL);
    } else if (failure.verdict == ROUTE_TRY_AGAIN && host->retries < MAX_RETRIES) {
        /* Hosts spread out, since they may all go through one gateway. */
        uint64_t pause_ms = (uint64_t)FIRST_RETRY_MS << host->retries++;
        pause_ms += pause_ms * (uint64_t)host->index / host->cluster->count;
        host->retry_timer = watch_timer(pause_ms, on_retry_due, host);
    } else {
        lose(host, failure);
    }
}

static const char *describe_silence(const struct host *host)
{
    int timeout_ms = host->cluster->timeout_ms;
    int silent_ms = (host->silent_beats - 1) * agent_beat_ms(timeout_ms);
    if (!host->has_greeted)
        return arena_printf(host->cluster->arena, "it was silent for %g s", silent_ms / 1000.0);
    return arena_printf(host->cluster->arena,
                        "it was silent for %g s (--host-timeout), and for %g s more in which a cut "
                        "connection could have recovered",
                        timeout_ms / 1000.0, (silent_ms - timeout_ms) / 1000.0);
}

static const char *describe_end(const struct host *host, int status)
{
    if (status == EXIT_AGENT_FORSAKEN)
        return arena_printf(host->cluster->arena,
                            "it heard nothing from the launcher for over %g s (--host-timeout), "
                            "and ended its part of the job",
                            host->cluster->timeout_ms / 1000.0);
    if (status != EXIT_SSH_ERROR)
        return arena_printf(host->cluster->arena, "its agent ended with status %d", status);
    return host->silent_beats > BEATS_PER_TIMEOUT + 1 ? describe_silence(host)
                                                      : "its ssh connection or its agent died";
}

static void on_end(void *context, bool is_garbled)
{
    struct host *host = context;
    pacemaker_stop(&host->channel);
    struct arena *arena = host->cluster->arena;
    SCOPED_BUF messages = {0};
    int status = stream_finish(&host->stream, EXIT_PATIENCE_MS, &messages);
    const char *said = text_trim(arena_copy_buf(arena, &messages));
    if (is_garbled)
        lose(host, (struct route_failure){.text = "it sent something that makes no sense"});
    else if (!host->has_greeted && host->route->is_remote)
        on_ssh_ended_early(host, status, said);
    else if (!host->has_greeted && *said)
        lose(host, (struct route_failure){.text = text_last_lines(said, 1)});
    else
        lose(host, (struct route_failure){.text = describe_end(host, status)});
}

static bool on_frame(void *context, struct frame *frame)
{
    struct host *host = context;
    const struct cluster_listener *listener = &host->cluster->listener;
    host->silent_beats = 0;
    host->heard_at_ms = loop_now_ms();
    if (!host->has_greeted) {
        host->has_greeted = true;
        buf_free(&host->channel.preamble);
        return frame->type == AGENT_HELLO && frame_u32(frame) == AGENT_PROTOCOL_VERSION;
    }
    if (frame->type == AGENT_NOTICE && listener->on_notice)
        listener->on_notice(listener->context, host);
    host->is_maintenance_due |= frame->type == AGENT_MAINTENANCE;
    if (frame->type == AGENT_MAINTENANCE && listener->on_maintenance)
        listener->on_maintenance(listener->context, host);
    if (frame->type == AGENT_HEARTBEAT || frame->type == AGENT_NOTICE ||
        frame->type == AGENT_MAINTENANCE)
        return true;
    return listener->on_frame && listener->on_frame(listener->context, host, frame);
}

static void send_survey(struct host *host)
{
    struct buf *out = &host->channel.outgoing;
    size_t start = wire_begin(out, AGENT_SURVEY);
    wire_put_u32(out, host->route->is_remote ? (uint32_t)host->cluster->timeout_ms : 0);
    wire_put_fields(out, SURVEY_REQUEST_FIELDS, host->cluster->request);
    host_send(host, start);
}

static void open_route(struct host *host, enum route_purpose purpose)
{
    struct error err;
    host->purpose = purpose;
    channel_free(&host->channel);
    if (route_open(host->route, purpose, &host->stream, &err) < 0) {
        lose(host, (struct route_failure){.text = arena_strdup(host->cluster->arena, err.message)});
        return;
    }
    host->channel = (struct channel){
        .context = host, .on_frame = on_frame, .on_end = on_end, .marker = AGENT_MARKER};
    channel_open(&host->channel, host->stream.read_fd, host->stream.write_fd);
    if (purpose != FOR_AGENT)
        return;
    if (host->route->is_remote)
        pacemaker_start(&host->channel, AGENT_HEARTBEAT, agent_beat_ms(host->cluster->timeout_ms));
    send_survey(host);
}

void host_ask(struct host *host)
{
    if (host->channel.is_open) {
        send_survey(host);
        return;
    }
    host->loss = (struct route_failure){0};
    host->has_greeted = host->has_installed = host->is_maintenance_due = false;
    host->retries = host->silent_beats = 0;
    open_route(host, FOR_AGENT);
}

/* Counts beats and not time, so that a pause of this process is not taken for silence. */
void host_beat(struct host *host)
{
    if (!host->channel.is_open || !host->route->is_remote)
        return;
    int limit = host->has_greeted
                    ? agent_silent_beats(host->cluster->timeout_ms) + LAUNCHER_EXTRA_BEATS
                    : CONNECT_BEATS;
    if (++host->silent_beats > limit) {
        host_give_up(host, describe_silence(host));
    } else if (host->has_greeted) {
        host_send(host, wire_begin(&host->channel.outgoing, AGENT_HEARTBEAT));
    }
}
