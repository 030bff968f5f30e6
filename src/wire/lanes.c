#include "wire/lanes.h"

#include "base/file.h"
#include "wire/wire.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    SLOT_BYTES = 512 << 10,
    SLOT_COUNT = 4,
    RING_BYTES = SLOT_COUNT * SLOT_BYTES,
    SHARED_BYTES = 2 * RING_BYTES,
};

/* The descriptors of one end. */
enum { MEMORY, FROM_OFFERER, TO_OFFERER, FD_COUNT };

struct lane {
    int socket;
    char *ring;
    size_t slots_passed;
};

struct lanes {
    char *shared;
    struct lane out;
    struct lane in;
};

/* Takes the sockets, unless it fails. */
static struct lanes *open_end(int fds[FD_COUNT], bool is_offerer)
{
    struct lanes *lanes = malloc(sizeof *lanes);
    if (!lanes)
        return NULL;
    char *shared = mmap(NULL, SHARED_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fds[MEMORY], 0);
    if (shared == MAP_FAILED) {
        free(lanes);
        return NULL;
    }
    struct lane from = {.socket = fds[FROM_OFFERER], .ring = shared};
    struct lane to = {.socket = fds[TO_OFFERER], .ring = shared + RING_BYTES};
    *lanes = (struct lanes){shared, is_offerer ? from : to, is_offerer ? to : from};
    fds[FROM_OFFERER] = fds[TO_OFFERER] = -1;
    return lanes;
}

static void close_all(int fds[FD_COUNT])
{
    for (int i = 0; i < FD_COUNT; i++)
        fd_close(&fds[i]);
}

/* Sends or receives one byte that carries the descriptors. */
static bool pass_fds(int socket, int fds[FD_COUNT], bool is_sender)
{
    enum { FD_BYTES = FD_COUNT * sizeof(int) };
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(FD_BYTES)] = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){&(char){0}, 1},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    struct cmsghdr *rights = (struct cmsghdr *)control;
    if (is_sender) {
        *rights = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(FD_BYTES), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(rights), fds, FD_BYTES);
        return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) == 1;
    }
    ssize_t size = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
    if (size < 0)
        return false;
    if (rights->cmsg_len > CMSG_LEN(0))
        memcpy(fds, CMSG_DATA(rights), rights->cmsg_len - CMSG_LEN(0));
    errno = size == 0 ? ECONNRESET : EMFILE;
    return rights->cmsg_len == CMSG_LEN(FD_BYTES);
}

static bool connect_ends(int *ours, int *theirs)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return false;
    *ours = pair[0];
    *theirs = pair[1];
    return true;
}

struct lanes *lanes_offer(int socket)
{
    int ours[FD_COUNT] = {memfd_create("lanes", MFD_CLOEXEC), -1, -1};
    int theirs[FD_COUNT] = {ours[MEMORY], -1, -1};
    bool is_passed = ours[MEMORY] >= 0 && ftruncate(ours[MEMORY], SHARED_BYTES) == 0 &&
                     connect_ends(&ours[FROM_OFFERER], &theirs[FROM_OFFERER]) &&
                     connect_ends(&ours[TO_OFFERER], &theirs[TO_OFFERER]) &&
                     (pass_fds(socket, theirs, true) || errno == EPIPE); /* as if it went later */
    struct lanes *lanes = is_passed ? open_end(ours, true) : NULL;
    theirs[MEMORY] = -1;
    close_all(ours);
    close_all(theirs);
    return lanes;
}

struct lanes *lanes_accept(int socket)
{
    int fds[FD_COUNT] = {-1, -1, -1};
    struct lanes *lanes = pass_fds(socket, fds, false) ? open_end(fds, false) : NULL;
    close_all(fds);
    return lanes;
}

static char *next_slot(struct lane *lane)
{
    return lane->ring + lane->slots_passed++ % SLOT_COUNT * SLOT_BYTES;
}

static bool await_slot(const struct lane *lane)
{
    return fd_read_exactly(lane->socket, &(char){0}, 1) == 0;
}

static bool hand_over_slot(const struct lane *lane)
{
    return wire_send(lane->socket, "", 1) == 0;
}

static size_t slot_bytes(size_t left)
{
    return left < SLOT_BYTES ? left : SLOT_BYTES;
}

bool lanes_send(struct lanes *lanes, const void *data, size_t size)
{
    struct lane *lane = &lanes->out;
    for (size_t done = 0; done < size; done += SLOT_BYTES) {
        if (lane->slots_passed >= SLOT_COUNT && !await_slot(lane))
            return false;
        memcpy(next_slot(lane), (const char *)data + done, slot_bytes(size - done));
        if (!hand_over_slot(lane))
            return false;
    }
    return true;
}

bool lanes_receive(struct lanes *lanes, void *data, size_t size)
{
    struct lane *lane = &lanes->in;
    for (size_t done = 0; done < size; done += SLOT_BYTES) {
        if (!await_slot(lane))
            return false;
        memcpy((char *)data + done, next_slot(lane), slot_bytes(size - done));
        hand_over_slot(lane); /* a sender that has gone may have left more to read */
    }
    return true;
}

void lanes_shut_down(struct lanes *lanes)
{
    shutdown(lanes->out.socket, SHUT_RDWR);
    shutdown(lanes->in.socket, SHUT_RDWR);
}

void lanes_destroy(struct lanes *lanes)
{
    if (!lanes)
        return;
    close(lanes->out.socket);
    close(lanes->in.socket);
    munmap(lanes->shared, SHARED_BYTES);
    free(lanes);
}
