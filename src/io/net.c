#include "io/net.h"

#include "base/file.h"

#include <arpa/inet.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

static int bind_any_port(in_addr_t address, int *port)
{
    struct sockaddr_in at = {.sin_family = AF_INET, .sin_addr.s_addr = address};
    socklen_t size = sizeof at;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && (bind(fd, (struct sockaddr *)&at, size) < 0 ||
                    getsockname(fd, (struct sockaddr *)&at, &size) < 0))
        fd_close(&fd);
    *port = ntohs(at.sin_port);
    return fd;
}

int net_listen_tcp(const char *address, int *port, struct error *err)
{
    int fd = bind_any_port(inet_addr(address), port);
    if (fd >= 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    fd_close(&fd);
    return error_errno(err, "cannot listen on %s", address);
}

int net_listen_unix(const char *path, struct error *err)
{
    struct sockaddr_un at = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof at.sun_path)
        return error_set(err, "%s is too long for the name of a socket", path);
    memcpy(at.sun_path, path, strlen(path));
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && bind(fd, (struct sockaddr *)&at, sizeof at) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    fd_close(&fd);
    return error_errno(err, "cannot listen on %s", path);
}

int net_free_port(struct error *err)
{
    int port;
    SCOPED_FD fd = bind_any_port(htonl(INADDR_ANY), &port);
    return fd < 0 ? error_errno(err, "cannot find a free port") : port;
}
