#include "job/handover.h"

#include "base/file.h"
#include "base/message.h"
#include "base/text.h"
#include "base/timeouts.h"
#include "io/process.h"
#include "io/runtime.h"
#include "records/record.h"
#include "supervisor/supervise.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* Sets the first host's reason for failing apart from whatever its login and ssh have said. */
#define REASON_MARKER "\x01slicerun reason\x01"

/* The first host says this when it could start, and starts only if it then gets one more byte. So
 * a launch that is interrupted or cut off before that leaves no job. */
#define READY_MARKER "\x01slicerun ready\x01"

enum { EXIT_DENIED = 77, KEY_AGENT_POLL_MS = 10 };

static const char *first_setting(struct arena *arena, const char *settings, const char *keyword)
{
    struct strings values = ssh_setting(arena, settings, keyword);
    return values.count ? values.items[0] : "";
}

/* The name under which this machine knows the host's key. */
static const char *key_alias(struct arena *arena, const char *settings)
{
    const char *alias = first_setting(arena, settings, "hostkeyalias");
    const char *name = first_setting(arena, settings, "hostname");
    const char *port = first_setting(arena, settings, "port");
    return *alias                   ? alias
           : text_equal(port, "22") ? name
                                    : arena_printf(arena, "[%s]:%s", name, port);
}

static void append_known_keys(struct arena *arena, const char *settings, struct buf *known_hosts)
{
    struct strings files =
        strings_split(arena, first_setting(arena, settings, "userknownhostsfile"), ' ');
    struct error ignored;
    for (size_t i = 0; i < files.count; i++) {
        if (file_is_regular(files.items[i]))
            process_capture(
                STRINGS("ssh-keygen", "-F", key_alias(arena, settings), "-f", files.items[i]),
                (struct env){0}, known_hosts, NULL, &ignored);
    }
}

/* The first host checks its peers against the keys that this machine has already accepted. */
static int describe_peers(const struct cluster *cluster, const struct ssh *ssh,
                          struct orders *orders, struct error *err)
{
    struct arena *arena = cluster->arena;
    SCOPED_BUF known_hosts = {0};
    orders->peer_count = cluster->count;
    orders->peers = arena_array(arena, cluster->count, sizeof *orders->peers);
    for (size_t i = 0; i < cluster->count; i++)
        orders->peers[i].worker = cluster->hosts[i].worker;
    for (size_t i = 1; i < cluster->count; i++) {
        const struct survey *survey = cluster->hosts[i].survey;
        const char *settings = ssh_settings(ssh, cluster->hosts[i].route->login, err);
        if (!settings)
            return -1;
        append_known_keys(arena, settings, &known_hosts);
        orders->peers[i].login.destination = orders->plan.hosts.items[i];
        strings_extend(
            arena, &orders->peers[i].login.options,
            STRINGS("-l", first_setting(arena, settings, "user"), "-p",
                    survey->port ? survey->port : "22",
                    arena_printf(arena, "-oHostKeyAlias=%s", key_alias(arena, settings))));
    }
    orders->known_hosts = arena_copy_buf(arena, &known_hosts);
    return 0;
}

static const char *find_marker(const struct buf *messages, const char *marker)
{
    return memmem(buf_text(messages), messages->size, marker, strlen(marker));
}

/* Returns whether there is more to send, and a reader for it. */
static bool send_more(int fd, const struct buf *bytes, size_t *sent)
{
    ssize_t size = send(fd, bytes->data + *sent, bytes->size - *sent, MSG_DONTWAIT);
    if (size < 0)
        return errno == EAGAIN;
    *sent += (size_t)size;
    return *sent < bytes->size;
}

/* Reads until ssh ends. Fails only if the job has not been allowed to start. */
static int converse(int input, int output, const struct buf *orders, struct buf *messages,
                    struct error *err)
{
    struct pollfd polls[] = {{.fd = detach_interruption_fd(), .events = POLLIN},
                             {.fd = input, .events = POLLOUT},
                             {.fd = output, .events = POLLIN}};
    bool is_confirmed = false;
    for (size_t sent = 0;;) {
        if (poll(polls, COUNT_OF(polls), -1) < 0)
            continue;
        if (polls[0].revents)
            return error_set(err, DETACH_INTERRUPTED);
        if (polls[1].revents && !send_more(input, orders, &sent))
            polls[1].fd = -1;
        char chunk[4096];
        ssize_t got = polls[2].revents ? read(output, chunk, sizeof chunk) : -1;
        if (got == 0)
            return 0;
        if (got > 0)
            buf_append(messages, chunk, (size_t)got);
        if (!is_confirmed && find_marker(messages, READY_MARKER)) {
            if (detach_confirm(err) < 0)
                return -1;
            is_confirmed = true;
            polls[0].fd = -1;
            fd_write_all(input, "", 1);
        }
    }
}

/* ssh has a session of its own, so that a Ctrl-C cannot cut off the last answer. */
static int run_first_host(struct strings argv, struct env edits, const struct buf *orders,
                          struct buf *messages, struct error *err)
{
    int input[2] = {-1, -1};
    int output[2] = {-1, -1};
    pid_t pid = -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, input) < 0 ||
        pipe2(output, O_CLOEXEC) < 0) {
        error_errno(err, "cannot run ssh");
    } else {
        int fds[] = {input[0], -1, output[1]};
        pid = process_spawn(&(struct spawn){.argv = argv,
                                            .edits = edits,
                                            .fds = fds,
                                            .fd_count = COUNT_OF(fds),
                                            .in_new_session = true,
                                            .signal_if_orphaned = SIGKILL},
                            err);
    }
    fd_close(&input[0]);
    fd_close(&output[1]);
    int result = pid < 0 ? -1 : converse(input[1], output[0], orders, messages, err);
    fd_close(&input[1]);
    fd_close(&output[0]);
    if (pid < 0)
        return -1;
    if (result < 0)
        kill(-pid, SIGKILL);
    int status = process_wait(pid);
    return result < 0 ? -1 : status;
}

/* `agent_socket` is forwarded unless it is NULL. Returns the exit status, or -1. */
static int send_orders(const struct ssh *ssh, const struct login *first, const struct buf *orders,
                       const char *agent_socket, struct buf *messages, struct error *err)
{
    struct login login = {.destination = first->destination};
    struct env edits = {0};
    if (agent_socket) {
        /* ssh forwards nothing without the variable, nor over a connection that is already open. */
        env_set(ssh->arena, &edits, "SSH_AUTH_SOCK", agent_socket);
        strings_extend(ssh->arena, &login.options,
                       STRINGS("-oControlPath=none",
                               arena_printf(ssh->arena, "-oForwardAgent=%s", agent_socket)));
    }
    strings_extend(ssh->arena, &login.options, first->options);
    buf_truncate(messages, 0);
    return run_first_host(ssh_slicerun_argv(ssh, &login, "supervise", false), edits, orders,
                          messages, err);
}

/* An ssh-agent of our own, holding the key files that ssh would use. Returns its pid, or -1. */
static pid_t start_key_agent(const struct ssh *ssh, const struct login *login, const char *socket,
                             struct error *err)
{
    struct arena *arena = ssh->arena;
    const char *settings = ssh_settings(ssh, login, err);
    struct spawn spawn = {.argv = STRINGS("ssh-agent", "-D", "-a", socket),
                          .signal_if_orphaned = SIGTERM};
    pid_t pid = settings ? process_spawn(&spawn, err) : -1;
    if (pid < 0)
        return -1;
    struct env edits = {0};
    env_set(arena, &edits, "SSH_AUTH_SOCK", socket);
    for (int tries = 0; tries < KEY_AGENT_PATIENCE_MS / KEY_AGENT_POLL_MS &&
                        process_capture(STRINGS("ssh-add", "-l"), edits, NULL, NULL, err) == 2;
         tries++)
        usleep(KEY_AGENT_POLL_MS * 1000);

    /* A key with a passphrase cannot be the one that worked, so nobody is asked for it. */
    env_set(arena, &edits, "SSH_ASKPASS", "false");
    env_set(arena, &edits, "SSH_ASKPASS_REQUIRE", "force");
    struct strings keys = ssh_setting(arena, settings, "identityfile");
    for (size_t i = 0; i < keys.count; i++) {
        const char *in_home = getenv("HOME") ? text_after(keys.items[i], "~/") : NULL;
        const char *path =
            in_home ? arena_printf(arena, "%s/%s", getenv("HOME"), in_home) : keys.items[i];
        if (file_is_regular(path))
            process_capture(STRINGS("ssh-add", "--", path), edits, NULL, NULL, err);
    }
    return pid;
}

/* Open connections need no key, so the loan ends as soon as the first host has made its own. */
static int send_with_lent_keys(const struct cluster *cluster, const struct ssh *ssh,
                               const struct buf *orders, struct buf *messages, struct error *err)
{
    const struct login *first = cluster->hosts[0].route->login;
    say("%s has no key for the others; forwarding an ssh agent to it while it connects",
        host_describe(&cluster->hosts[0]));
    const char *own_agent = getenv("SSH_AUTH_SOCK");
    int status = text_is_empty(own_agent)
                     ? EXIT_DENIED
                     : send_orders(ssh, first, orders, own_agent, messages, err);
    if (status != EXIT_DENIED)
        return status;

    const char *folder = runtime_folder(ssh->arena, "", err);
    const char *socket = folder ? arena_printf(ssh->arena, "%s/agent-%d", folder, getpid()) : NULL;
    pid_t agent = socket ? start_key_agent(ssh, cluster->hosts[1].route->login, socket, err) : -1;
    if (agent < 0)
        return -1;
    status = send_orders(ssh, first, orders, socket, messages, err);
    kill(agent, SIGTERM);
    process_wait(agent);
    return status;
}

int handover(const struct cluster *cluster, const struct ssh *ssh, struct orders *orders,
             struct error *err)
{
    if (describe_peers(cluster, ssh, orders, err) < 0)
        return -1;
    SCOPED_BUF frame = {0};
    SCOPED_BUF messages = {0};
    orders_put(&frame, orders);
    int status = send_orders(ssh, cluster->hosts[0].route->login, &frame, NULL, &messages, err);
    if (status == EXIT_DENIED && cluster->count > 1)
        status = send_with_lent_keys(cluster, ssh, &frame, &messages, err);
    if (status <= 0)
        return status;
    if (find_marker(&messages, READY_MARKER) && !find_marker(&messages, REASON_MARKER)) {
        error_set(err, "lost %s just as it was told to start job %s, which may be running",
                  host_describe(&cluster->hosts[0]), orders->record.id);
        error_hint(err, "`slicerun jobs` shows whether it is, and `slicerun stop %s` ends it",
                   orders->record.id);
        return error_mark(err, ERROR_HOST_LOST);
    }

    const char *said = text_trim(arena_copy_buf(cluster->arena, &messages));
    const char *reason = strstr(said, REASON_MARKER);
    reason = reason ? text_after(reason, REASON_MARKER) : text_last_lines(said, 1);
    error_set(err, "%s cannot take over the job: %s", host_describe(&cluster->hosts[0]), reason);
    return error_hint(err, "a detached job is run by its first host, which must be able to ssh to "
                           "the others: give it a key that they accept, or allow agent forwarding");
}

static int make_routes(struct arena *arena, const struct orders *orders, const char *known_hosts,
                       struct ssh *ssh, struct route *routes, struct error *err)
{
    struct install *install = arena_array(arena, 1, sizeof *install);
    struct strings hosts = orders->plan.hosts;
    if (install_find(arena, install, err) < 0 ||
        file_write(known_hosts, orders->known_hosts, strlen(orders->known_hosts), err) < 0)
        return -1;
    routes[0] =
        route_local(arena, install, hosts.items[0], (struct env){0}, orders->spec.tpu_use_sudo);
    for (size_t i = 1; i < hosts.count; i++) {
        struct login *login = &orders->peers[i].login;
        strings_extend(arena, &login->options,
                       STRINGS("-oStrictHostKeyChecking=accept-new", "-oControlPath=none",
                               arena_printf(arena, "-oUserKnownHostsFile=\"%s\"", known_hosts)));
        ssh_add_gcloud_key(arena, login);
        if (i == 1 &&
            ssh_create(arena, install, NULL, login, orders->spec.host_timeout_ms, ssh, err) < 0)
            return -1;
        routes[i] = ssh_route(ssh, login, hosts.items[i], orders->spec.tpu_use_sudo);
    }
    for (size_t i = 0; i < hosts.count; i++)
        routes[i].worker = orders->peers[i].worker;
    return 0;
}

struct takeover {
    struct cluster cluster;
    const struct orders *orders;
};

/* This launcher lives on one of the hosts, so they are the same ones for as long as it lasts. */
static int survey_again(void *context, UNUSED const struct job_surprise *surprise,
                        UNUSED struct plan *plan, struct error *err)
{
    struct takeover *takeover = context;
    const struct survey_request *request = &takeover->orders->survey;
    if (cluster_survey(&takeover->cluster, request, err) < 0 ||
        cluster_check_surveys(&takeover->cluster, err) < 0)
        return -1;
    return cluster_check_script(&takeover->cluster, request->program, 0, err);
}

static int await_go_ahead(int patience_ms, struct error *err)
{
    if (detach_confirm(err) < 0)
        return -1;
    dprintf(STDERR_FILENO, READY_MARKER "\n");
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    char sign;
    if (TEMP_FAILURE_RETRY(poll(&input, 1, patience_ms)) <= 0 ||
        fd_read_exactly(STDIN_FILENO, &sign, 1) < 0)
        return error_set(err, "it was not told to start within --host-timeout");
    return 0;
}

static int carry_out(struct arena *arena, struct orders *orders, struct takeover *takeover,
                     struct error *err)
{
    struct cluster *cluster = &takeover->cluster;
    struct ssh ssh;
    struct route *routes = arena_array(arena, orders->plan.hosts.count, sizeof *routes);
    const char *known_hosts = arena_printf(arena, "%s/known_hosts", orders->record.folder);
    if (make_routes(arena, orders, known_hosts, &ssh, routes, err) < 0)
        return -1;
    cluster_create(arena, cluster, routes, orders->plan.hosts.count, orders->spec.host_timeout_ms);
    if (survey_again(takeover, NULL, NULL, err) < 0 ||
        await_go_ahead(orders->spec.host_timeout_ms, err) < 0 ||
        detach_commit(&orders->record, err) < 0)
        return -1;
    struct supervision supervision = {
        .spec = &orders->spec, .context = takeover, .renew = survey_again};
    return supervise(cluster, &orders->plan, supervision, &orders->record, err);
}

int handover_accept(struct arena *arena, struct error *err)
{
    SCOPED_BUF storage = {0};
    struct frame frame;
    struct orders orders;
    if (wire_receive(STDIN_FILENO, &storage, &frame) < 0 || !orders_take(arena, &frame, &orders))
        return error_usage(err, "this command is for slicerun's own use");
    if (detach_begin(err) < 0 ||
        record_create(arena, orders.spec.log_dir, env_from_strings(arena, environ), &orders.record,
                      err) < 0)
        return -1;

    struct takeover takeover = {.orders = &orders};
    int status = carry_out(arena, &orders, &takeover, err);
    bool was_denied = cluster_was_denied(&takeover.cluster);
    cluster_close(&takeover.cluster);
    if (status >= 0 || orders.record.exit_status != STILL_RUNNING)
        return status;
    record_remove(&orders.record, env_from_strings(arena, environ));
    dprintf(STDERR_FILENO, REASON_MARKER "%s\n", err->message);
    return was_denied ? EXIT_DENIED : EXIT_FAILURE;
}
