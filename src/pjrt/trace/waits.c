/* Follows reads from a device, and whatever else the host is known to wait for. */
#include "pjrt/trace/hooks.h"

#include "pjrt/shim/shim.h"
#include "pjrt/trace/ledger.h"

static void on_copied(PJRT_Error *error, UNUSED void *context)
{
    inner_drop_error(error);
    ledger_leave(TRACE_WAIT);
}

/* XLA's clients ask for a callback and then sleep in their own code, where no plugin sees them.
 * So a copy counts as a wait for as long as it is in flight. */
static PJRT_Error *copy_to_host(PJRT_Buffer_ToHostBuffer_Args *args)
{
    if (!args->dst) /* only asks for the size */
        return inner->PJRT_Buffer_ToHostBuffer(args);
    PJRT_Buffer_Device_Args owner = {.buffer = args->src};
    INNER_ASK(Buffer_Device, &owner);
    steps_add_read(ledger_lock(), owner.device);
    ledger_unlock();

    ledger_enter(TRACE_WAIT);
    PJRT_Error *error = inner->PJRT_Buffer_ToHostBuffer(args);
    inner_when_ready(error ? NULL : args->event, on_copied, NULL);
    return error;
}

static PJRT_Error *await(PJRT_Event_Await_Args *args)
{
    ledger_enter(TRACE_WAIT);
    PJRT_Error *error = inner->PJRT_Event_Await(args);
    ledger_leave(TRACE_WAIT);
    return error;
}

void waits_intercept(PJRT_Api *api)
{
    INTERCEPT(api, Buffer_ToHostBuffer, copy_to_host);
    INTERCEPT(api, Event_Await, await);
}
