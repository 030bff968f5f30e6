#include "launch/cluster.h"

#include "base/text.h"
#include "launch/ranges.h"

enum { EXIT_PATIENCE_MS = 1000, MESSAGE_LINES = 4, MAX_NAMED_HOSTS = 4, MAX_DISTINCT_ERRORS = 5 };

const char *host_describe(const struct host *host)
{
    return arena_printf(host->cluster->arena, "worker %d (%s)", host->index, host->route->name);
}

static void lose(struct host *host, const char *reason)
{
    const struct cluster_listener *listener = &host->cluster->listener;
    host->loss = reason;
    channel_free(&host->channel);
    if (listener->on_lost)
        listener->on_lost(listener->context, host);
}

void host_give_up(struct host *host, const char *reason)
{
    channel_close(&host->channel);
    stream_finish(&host->stream, 0, NULL);
    lose(host, reason);
}

static void on_end(void *context, bool is_garbled)
{
    struct host *host = context;
    struct arena *arena = host->cluster->arena;
    SCOPED_BUF messages = {0};
    int status = stream_finish(&host->stream, EXIT_PATIENCE_MS, &messages);
    const char *said = text_last_lines(text_trim(arena_copy_buf(arena, &messages)), MESSAGE_LINES);
    if (is_garbled)
        lose(host, "its agent sent something that makes no sense");
    else if (*said)
        lose(host, said);
    else
        lose(host, arena_printf(arena, "its agent ended with status %d", status));
}

static bool on_frame(void *context, struct frame *frame)
{
    struct host *host = context;
    const struct cluster_listener *listener = &host->cluster->listener;
    host->silent_beats = 0;
    if (!host->has_greeted) {
        host->has_greeted = true;
        return frame->type == AGENT_HELLO && frame_u32(frame) == AGENT_PROTOCOL_VERSION;
    }
    if (frame->type == AGENT_HEARTBEAT)
        return true;
    return listener->on_frame && listener->on_frame(listener->context, host, frame);
}

/* Counts beats and not time, so that a pause of this process is not taken for silence. */
static void on_heartbeat(void *context)
{
    struct cluster *cluster = context;
    for (size_t i = 0; i < cluster->count; i++) {
        struct host *host = &cluster->hosts[i];
        if (!host->channel.is_open || !host->route->is_remote || !host->has_greeted)
            continue;
        if (++host->silent_beats > HEARTBEATS_PER_TIMEOUT) {
            host_give_up(host, arena_printf(cluster->arena, "it has not answered for %g s",
                                            cluster->timeout_ms / 1000.0));
            continue;
        }
        wire_end(&host->channel.outgoing, wire_begin(&host->channel.outgoing, AGENT_HEARTBEAT));
        channel_flush(&host->channel);
    }
}

void cluster_create(struct arena *arena, struct cluster *cluster, const struct route *routes,
                    size_t count, int timeout_ms)
{
    *cluster = (struct cluster){.arena = arena, .count = count, .timeout_ms = timeout_ms};
    cluster->hosts = arena_array(arena, count, sizeof *cluster->hosts);
    for (size_t i = 0; i < count; i++) {
        cluster->hosts[i] = (struct host){
            .cluster = cluster, .index = (int)i, .route = routes[i].argv.count ? &routes[i] : NULL};
    }
    cluster->heartbeat =
        watch_timer((uint64_t)timeout_ms / HEARTBEATS_PER_TIMEOUT, on_heartbeat, cluster);
}

static void connect_host(struct host *host)
{
    struct error err;
    host->loss = NULL;
    host->has_greeted = false;
    if (route_open(host->route, &host->stream, &err) < 0) {
        host->loss = arena_strdup(host->cluster->arena, err.message);
        return;
    }
    host->channel = (struct channel){
        .context = host, .on_frame = on_frame, .on_end = on_end, .marker = AGENT_MARKER};
    channel_open(&host->channel, host->stream.read_fd, host->stream.write_fd);
}

static void stop_awaiting(void *context, struct host *host)
{
    struct cluster *cluster = context;
    if (host->is_awaited && --cluster->awaited == 0)
        loop_stop();
    host->is_awaited = false;
}

static bool on_surveyed(void *context, struct host *host, struct frame *frame)
{
    struct cluster *cluster = context;
    if (frame->type != AGENT_SURVEYED)
        return false;
    host->survey = arena_array(cluster->arena, 1, sizeof *host->survey);
    survey_take(cluster->arena, frame, host->survey);
    stop_awaiting(cluster, host);
    return true;
}

static void ask(struct host *host, const struct survey_request *request)
{
    struct buf *out = &host->channel.outgoing;
    size_t start = wire_begin(out, AGENT_SURVEY);
    wire_put_u32(out, host->route->is_remote ? (uint32_t)host->cluster->timeout_ms : 0);
    survey_put_request(out, request);
    wire_end(out, start);
    channel_flush(&host->channel);
    host->is_awaited = true;
    host->cluster->awaited++;
}

int cluster_survey(struct cluster *cluster, const struct survey_request *request, struct error *err)
{
    cluster->listener = (struct cluster_listener){cluster, on_surveyed, stop_awaiting};
    for (size_t i = 0; i < cluster->count; i++) {
        struct host *host = &cluster->hosts[i];
        if (host->route && !host->channel.is_open)
            connect_host(host);
        if (host->channel.is_open)
            ask(host, request);
    }
    while (cluster->awaited > 0)
        loop_run();
    cluster->listener = (struct cluster_listener){0};

    const char **losses = arena_array(cluster->arena, cluster->count, sizeof *losses);
    for (size_t i = 0; i < cluster->count; i++)
        losses[i] = cluster->hosts[i].loss;
    return cluster_merge_errors(cluster, losses, err) < 0 ? error_context(err, "cannot connect")
                                                          : 0;
}

void cluster_close(struct cluster *cluster)
{
    watch_stop(&cluster->heartbeat);
    for (size_t i = 0; i < cluster->count; i++)
        channel_free(&cluster->hosts[i].channel);
    for (size_t i = 0; i < cluster->count; i++) {
        struct host *host = &cluster->hosts[i];
        if (host->stream.pid > 0)
            stream_finish(&host->stream, host->route->is_remote ? 0 : EXIT_PATIENCE_MS, NULL);
    }
    *cluster = (struct cluster){0};
}

const char *cluster_describe_hosts(const struct cluster *cluster, const bool *is_member)
{
    struct strings names = {0};
    for (size_t i = 0; i < cluster->count; i++) {
        if (is_member[i])
            strings_push(cluster->arena, &names, cluster->hosts[i].route->name);
    }
    SCOPED_BUF text = {0};
    buf_printf(&text, "worker%s ", text_plural((long)names.count));
    ranges_append(&text, is_member, cluster->count);
    for (size_t i = 0; i < names.count && i < MAX_NAMED_HOSTS; i++)
        buf_printf(&text, "%s%s", i ? ", " : " (", names.items[i]);
    buf_puts(&text, names.count > MAX_NAMED_HOSTS ? ", ...)" : ")");
    return arena_copy_buf(cluster->arena, &text);
}

int cluster_merge_errors(const struct cluster *cluster, const char *const *texts, struct error *err)
{
    SCOPED_ARENA scratch = {0};
    struct strings distinct = {0};
    SCOPED_BUF message = {0};
    bool *is_member = arena_array(&scratch, cluster->count, sizeof *is_member);
    for (size_t i = 0; i < cluster->count; i++) {
        if (!texts[i] || strings_contain(distinct, texts[i]))
            continue;
        if (distinct.count == MAX_DISTINCT_ERRORS) {
            buf_puts(&message, "\n  and more");
            break;
        }
        strings_push(&scratch, &distinct, texts[i]);
        for (size_t other = 0; other < cluster->count; other++)
            is_member[other] = text_equal(texts[other], texts[i]);
        buf_printf(&message, "%s%s: %s", message.size ? "\n  " : "",
                   cluster_describe_hosts(cluster, is_member), texts[i]);
    }
    return distinct.count ? error_set(err, "%s", buf_text(&message)) : 0;
}
