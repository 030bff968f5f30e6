/* Start-up: claims this process's chips from the pod, and waits for the rest of the slice. */
#pragma once

#include "pjrt/calls.h"
#include "wire/wire.h"

enum { MAX_LOCKS = 16, STABLEHLO_VERSION_PARTS = 3 };

/* Open descriptors of the chips and the port. Like a real driver's, they stay taken until the
 * last process that inherited them is gone. */
struct locks {
    int fds[MAX_LOCKS];
    size_t count;
};

struct membership {
    int socket; /* to the executor */
    struct locks locks;
    struct buf slice; /* the payload of TPU_SLICE */
    int64_t stablehlo_version[STABLEHLO_VERSION_PARTS];
};

/* On success the caller owns all that is in `membership`. */
PJRT_Error *join_slice(struct membership *membership);

/* The same for a slice that is only described. It takes no chips, and waits for no peers. */
PJRT_Error *join_described(const char *name, int slices, struct membership *membership);

/* Connects to the socket of that name in this virtual host's folder. */
PJRT_Error *join_connect(const char *name, int *fd);

void membership_release(struct membership *membership);
void locks_release(struct locks *locks);
