/* A running program's calls to the host, which is how jax.debug.print and pure_callback work. */
#pragma once

#include "virtual/plugin/device.h"

/* One device's callbacks for one launch, copied from the execute options. */
struct host_callbacks {
    PJRT_SendCallbackInfo *sends;
    size_t send_count;
    PJRT_RecvCallbackInfo *recvs;
    size_t recv_count;
};

/* False without memory; host_callbacks_free is then still due. */
bool host_callbacks_copy(struct host_callbacks *callbacks, const PJRT_ExecuteOptions *options,
                         size_t device_index);
void host_callbacks_free(struct host_callbacks *callbacks);

/* Takes the rest of a TPU_HOST_SEND or TPU_HOST_RECV, and queues the callback. The program waits
 * for its answer. False if the stream is broken. */
bool host_call_receive(const struct host_callbacks *callbacks, PJRT_Device *device,
                       struct frame *frame);

void host_call_install(PJRT_Api *api);
