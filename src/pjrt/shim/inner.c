/* The plugin behind the tracer or the cache. Its handles and errors pass through unwrapped, because
 * its extensions take them too. */
#include "pjrt/shim/shim.h"

const PJRT_Api *inner;

bool inner_ask(size_t slot, void *args, size_t size)
{
    struct error ignored;
    return library_call(inner, slot, "", args, size, &ignored) == 0;
}

void inner_drop_error(PJRT_Error *error)
{
    PJRT_Error_Destroy_Args args = {.struct_size = sizeof args, .error = error};
    if (error)
        inner->PJRT_Error_Destroy(&args);
}

void inner_when_ready(PJRT_Event *event, void (*callback)(PJRT_Error *, void *), void *context)
{
    PJRT_Event_OnReady_Args args = {.event = event, .callback = callback, .user_arg = context};
    if (!event || !INNER_ASK(Event_OnReady, &args))
        callback(NULL, context);
}
