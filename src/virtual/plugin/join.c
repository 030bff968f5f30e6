#include "virtual/plugin/join.h"

#include "base/file.h"
#include "base/text.h"
#include "pjrt/failure.h"
#include "virtual/plugin/link.h"
#include "wire/tpu_protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static PJRT_Error *pod_is_gone(void)
{
    return failure_create(PJRT_Error_Code_UNAVAILABLE,
                          "TPU initialization failed: the virtual pod does not answer (%s).",
                          strerror(errno));
}

PJRT_Error *join_connect(const char *name, int *fd)
{
    const char *host = getenv(VIRTUAL_HOST_VARIABLE);
    if (text_is_empty(host)) {
        return failure_create(PJRT_Error_Code_NOT_FOUND,
                              "TPU initialization failed: this is slicerun's virtual TPU, which "
                              "works only under `slicerun launch --virtual TYPE` or "
                              "`slicerun exec --virtual TYPE`.");
    }
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/%s", host, name);
    *fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (*fd < 0 || connect(*fd, (struct sockaddr *)&address, sizeof address) < 0)
        return pod_is_gone();
    /* With the usual size, a large array costs a switch of threads for every 200 KB. */
    int send_buffer = 1 << 20;
    setsockopt(*fd, SOL_SOCKET, SO_SNDBUF, &send_buffer, sizeof send_buffer);
    return NULL;
}

static bool is_libtpu_variable(const char *assignment)
{
    return text_after(assignment, "TPU_") || text_after(assignment, "CLOUD_TPU_") ||
           text_after(assignment, "MEGASCALE_");
}

static void put_claim(struct buf *out)
{
    uint32_t count = 0;
    for (char **variable = environ; *variable; variable++)
        count += is_libtpu_variable(*variable);

    size_t start = wire_begin(out, TPU_CLAIM);
    wire_put_u32(out, TPU_PROTOCOL_VERSION);
    wire_put_u32(out, count);
    for (char **variable = environ; *variable; variable++) {
        if (is_libtpu_variable(*variable))
            wire_put_string(out, *variable);
    }
    wire_end(out, start);
}

static PJRT_Error *send_frames(int socket, const struct buf *frames)
{
    if (frames->failed)
        return failure_out_of_memory();
    return wire_send(socket, frames->data, frames->size) < 0 ? pod_is_gone() : NULL;
}

static PJRT_Error *expect(int socket, int type, struct buf *storage, struct frame *frame)
{
    while (wire_receive(socket, storage, frame) == 0) {
        if (frame->type == type)
            return NULL;
        if (frame->type != TPU_NOTE)
            return link_read_failure(frame);
        link_show_note(frame);
    }
    return pod_is_gone();
}

static PJRT_Error *take_locks(struct frame *frame, struct locks *locks)
{
    for (size_t left = frame_count(frame, 1); left > 0 && locks->count < MAX_LOCKS; left--) {
        const char *path = frame_string(frame);
        const char *message_if_busy = frame_string(frame);
        int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
        if (fd < 0)
            return pod_is_gone();
        locks->fds[locks->count++] = fd;
        if (flock(fd, LOCK_EX | LOCK_NB) < 0)
            return failure_create(PJRT_Error_Code_UNKNOWN, "%s", message_if_busy);
    }
    return NULL;
}

static PJRT_Error *claim_chips(struct membership *membership)
{
    SCOPED_BUF claim = {0};
    SCOPED_BUF storage = {0};
    struct frame frame;
    put_claim(&claim);
    PJRT_Error *error = send_frames(membership->socket, &claim);
    if (!error)
        error = expect(membership->socket, TPU_LOCKS, &storage, &frame);
    return error ? error : take_locks(&frame, &membership->locks);
}

static PJRT_Error *ask_for_slice(struct membership *membership, const struct buf *request)
{
    SCOPED_BUF storage = {0};
    struct frame frame;
    PJRT_Error *error = send_frames(membership->socket, request);
    if (!error)
        error = expect(membership->socket, TPU_SLICE, &membership->slice, &frame);
    if (!error)
        error = expect(membership->socket, TPU_READY, &storage, &frame);
    if (error)
        return error;

    size_t parts = frame_count(&frame, sizeof(uint32_t));
    for (size_t i = 0; i < parts && i < STABLEHLO_VERSION_PARTS; i++)
        membership->stablehlo_version[i] = frame_u32(&frame);
    return NULL;
}

PJRT_Error *join_slice(struct membership *membership)
{
    *membership = (struct membership){.socket = -1};
    PJRT_Error *error = join_connect(VIRTUAL_HOST_SOCKET, &membership->socket);
    if (!error)
        error = claim_chips(membership);
    SCOPED_BUF join = {0};
    wire_end(&join, wire_begin(&join, TPU_JOIN));
    if (!error)
        error = ask_for_slice(membership, &join);
    if (error)
        membership_release(membership);
    return error;
}

PJRT_Error *join_described(const char *name, int slices, struct membership *membership)
{
    SCOPED_BUF request = {0};
    size_t start = wire_begin(&request, TPU_DESCRIBE);
    wire_put_u32(&request, TPU_PROTOCOL_VERSION);
    wire_put_string(&request, name);
    wire_put_u32(&request, (uint32_t)slices);
    wire_end(&request, start);

    *membership = (struct membership){.socket = -1};
    PJRT_Error *error = join_connect(VIRTUAL_HOST_SOCKET, &membership->socket);
    if (!error)
        error = ask_for_slice(membership, &request);
    if (error)
        membership_release(membership);
    return error;
}

void membership_release(struct membership *membership)
{
    fd_close(&membership->socket);
    locks_release(&membership->locks);
    buf_free(&membership->slice);
}

void locks_release(struct locks *locks)
{
    while (locks->count > 0)
        close(locks->fds[--locks->count]);
}
