#include "view/view.h"

#include "base/file.h"
#include "base/message.h"
#include "hosts/cluster/cluster.h"
#include "view/footer.h"
#include "view/status.h"

#include <stdlib.h>
#include <unistd.h>

struct connect_view {
    const struct cluster *cluster;
    struct watch *timer;
    struct footer footer;
    uint64_t started_ms;
    uint64_t next_line_ms; /* after the start */
};

static enum host_state state_of(const struct host *host)
{
    if (host->loss.text)
        return HOST_LOST;
    if (!host->is_awaited)
        return HOST_CONNECTED;
    if (host->has_greeted)
        return HOST_STARTING;
    return host->purpose == FOR_INSTALL ? HOST_INSTALLING : HOST_CONNECTING;
}

static struct status take_status(struct arena *arena, const struct connect_view *view)
{
    const struct cluster *cluster = view->cluster;
    struct status status = {.elapsed_ms = loop_now_ms() - view->started_ms,
                            .hosts = arena_array(arena, cluster->count, sizeof *status.hosts)};
    size_t connected = 0;
    for (size_t i = 0; i < cluster->count; i++) {
        const struct host *host = &cluster->hosts[i];
        if (!host->route)
            continue;
        status.hosts[status.count++] =
            (struct host_status){.worker = host->worker, .state = state_of(host)};
        connected += state_of(host) == HOST_CONNECTED;
    }
    status.headline =
        arena_printf(arena, "%zu of %zu hosts have answered", connected, status.count);
    return status;
}

static void draw(struct connect_view *view, struct strings rows)
{
    SCOPED_BUF codes = {0};
    footer_draw(&view->footer, rows, &codes);
    fd_write_all(STDERR_FILENO, codes.data, codes.size);
}

static void on_tick(void *context)
{
    struct connect_view *view = context;
    SCOPED_ARENA arena = {0};
    struct status status = take_status(&arena, view);
    struct footer_room room = footer_room();
    if (room.rows > 0 && status.elapsed_ms >= VIEW_DELAY_MS) {
        draw(view, status_rows(&arena, &status, room.columns, room.has_colour));
    } else if (status.elapsed_ms >= view->next_line_ms) {
        say("%s", status_line(&arena, &status));
        view->next_line_ms = status.elapsed_ms * VIEW_BACKOFF;
    }
}

struct connect_view *connect_view_start(const struct cluster *cluster)
{
    if (cluster->is_quiet)
        return NULL;
    struct connect_view *view = or_abort(malloc(sizeof *view));
    *view = (struct connect_view){.cluster = cluster,
                                  .timer = watch_timer(VIEW_TICK_MS, on_tick, view),
                                  .started_ms = loop_now_ms(),
                                  .next_line_ms = VIEW_PATIENCE_MS};
    return view;
}

void connect_view_stop(struct connect_view *view)
{
    if (!view)
        return;
    draw(view, (struct strings){0});
    footer_close(&view->footer);
    watch_stop(&view->timer);
    free(view);
}
