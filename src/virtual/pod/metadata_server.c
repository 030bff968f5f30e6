/* Answers for each virtual host as Compute Engine's metadata server does on a TPU VM. */
#include "virtual/pod/server.h"

#include "base/file.h"
#include "base/text.h"
#include "io/loop.h"
#include "virtual/pod/multislice.h"
#include "wire/wire.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MAX_REQUEST = 8192 };

#define ZONE "virtual-zone"

struct server {
    const struct pod *pod;
    int worker;
};

struct visitor {
    const struct server *server;
    int fd;
    struct watch *reading;
    size_t size;
    char request[MAX_REQUEST];
};

static const char *tpu_name(struct arena *arena, const struct pod *pod, int worker)
{
    int slice = worker / shape_hosts(&pod->options.shape);
    return pod->options.slices > 1 ? arena_printf(arena, "virtual-%d", slice) : "virtual";
}

static const char *tpu_env(struct arena *arena, const struct pod *pod, int worker)
{
    const struct shape *shape = &pod->options.shape;
    SCOPED_BUF text = {0};
    buf_printf(&text, "ACCELERATOR_TYPE: '%s'\nNODE_ID: '%s'\nWORKER_ID: '%d'\nZONE: '%s'\n",
               shape_type(shape).text, tpu_name(arena, pod, worker), worker % shape_hosts(shape),
               ZONE);
    /* v2 and v3 publish nothing about their shape. */
    if (shape_wrap(shape)) {
        struct bounds_text hosts = bounds_format(shape->hosts);
        struct bounds_text chips = bounds_format(shape->chips_per_host);
        buf_printf(&text, "HOST_BOUNDS: '%s'\nTPU_PROCESS_BOUNDS: '%s'\n", hosts.text, hosts.text);
        buf_printf(&text, "CHIPS_PER_HOST_BOUNDS: '%s'\nTPU_CHIPS_PER_PROCESS_BOUNDS: '%s'\n",
                   chips.text, chips.text);
        buf_printf(&text, "TOPOLOGY: '%s'\nWRAP: '%s'\nALT: 'false'\n", shape_topology(shape).text,
                   shape_wrap(shape));
    }
    struct env keys = multislice_metadata(arena, shape, pod->addresses, worker);
    for (size_t i = 0; i < keys.count; i++)
        buf_printf(&text, "%s: '%s'\n", keys.vars[i].name, keys.vars[i].value);
    return arena_copy_buf(arena, &text);
}

static const char *endpoints(struct arena *arena, struct strings addresses)
{
    SCOPED_BUF text = {0};
    for (size_t i = 0; i < addresses.count; i++)
        buf_printf(&text, "%sunknown:unknown:%s", i ? "," : "", addresses.items[i]);
    return arena_copy_buf(arena, &text);
}

static bool has_file(struct arena *arena, const struct server *server, const char *name)
{
    const char *folder = server->pod->hosts[server->worker].folder;
    return file_is_regular(arena_printf(arena, "%s/%s", folder, name));
}

static const char *look_up(struct arena *arena, const struct server *server, const char *path)
{
    const struct shape *shape = &server->pod->options.shape;
    int hosts = shape_hosts(shape);
    int first = server->worker / hosts * hosts; /* of its slice */
    const char *key = text_after(path, "/computeMetadata/v1/instance/");
    if (text_equal(key, "attributes/tpu-env"))
        return tpu_env(arena, server->pod, server->worker);
    if (text_equal(key, "attributes/worker-network-endpoints"))
        return endpoints(arena,
                         (struct strings){server->pod->addresses.items + first, (size_t)hosts});
    if (text_equal(key, "attributes/agent-worker-number"))
        return arena_printf(arena, "%d", server->worker - first);
    if (text_equal(key, "attributes/accelerator-type"))
        return arena_strdup(arena, shape_type(shape).text);
    if (text_equal(key, "attributes/instance-id"))
        return tpu_name(arena, server->pod, server->worker);
    if (text_equal(key, "zone"))
        return "projects/0/zones/" ZONE;
    if (text_equal(key, "maintenance-event"))
        return has_file(arena, server, POD_MAINTENANCE_FILE) ? "TERMINATE_ON_HOST_MAINTENANCE"
                                                             : "NONE";
    if (text_equal(key, "preempted"))
        return has_file(arena, server, POD_PREEMPTION_FILE) ? "TRUE" : "FALSE";
    return NULL;
}

static void answer(const struct visitor *visitor)
{
    SCOPED_ARENA arena = {0};
    const char *target = text_after(visitor->request, "GET ");
    const char *path = target ? arena_strndup(&arena, target, strcspn(target, "? ")) : "";
    const char *body = look_up(&arena, visitor->server, path);
    const char *status = body ? "200 OK" : "404 Not Found";
    if (!strcasestr(visitor->request, "\nMetadata-Flavor: Google")) {
        status = "403 Forbidden";
        body = "Missing Metadata-Flavor:Google header.\n";
    }
    body = body ? body : "Not found\n";
    const char *response = arena_printf(&arena,
                                        "HTTP/1.1 %s\r\nMetadata-Flavor: Google\r\n"
                                        "Content-Type: application/text\r\nContent-Length: %zu\r\n"
                                        "Connection: close\r\n\r\n%s",
                                        status, strlen(body), body);
    fcntl(visitor->fd, F_SETFL, 0); /* the largest answer fits in the socket's buffer */
    wire_send(visitor->fd, response, strlen(response));
}

static void on_request_bytes(void *context)
{
    struct visitor *visitor = context;
    ssize_t got =
        read(visitor->fd, visitor->request + visitor->size, MAX_REQUEST - 1 - visitor->size);
    if (got < 0 && errno == EAGAIN)
        return;
    if (got > 0) {
        visitor->size += (size_t)got;
        if (!strstr(visitor->request, "\r\n\r\n") && visitor->size < MAX_REQUEST - 1)
            return;
        answer(visitor);
    }
    watch_stop(&visitor->reading);
    close(visitor->fd);
    free(visitor);
}

static void on_connection(void *context)
{
    const struct server *server = context;
    int fd = accept4(server->pod->hosts[server->worker].metadata_fd, NULL, NULL, SOCK_CLOEXEC);
    if (fd < 0)
        return;
    struct visitor *visitor = or_abort(calloc(1, sizeof *visitor));
    visitor->server = server;
    visitor->fd = fd;
    visitor->reading = watch_readable(fd, on_request_bytes, visitor);
}

void metadata_server_start(const struct pod *pod)
{
    struct server *servers = or_abort(calloc(pod->host_count, sizeof *servers));
    for (size_t worker = 0; worker < pod->host_count; worker++) {
        servers[worker] = (struct server){pod, (int)worker};
        watch_readable(pod->hosts[worker].metadata_fd, on_connection, &servers[worker]);
    }
}
