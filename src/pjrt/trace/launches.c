/* Follows each execution from its launch to its end on the device. */
#include "pjrt/trace/hooks.h"

#include "pjrt/shim/shim.h"
#include "pjrt/trace/ledger.h"

#include <stdlib.h>

/* Returns whether to look at HBM afterwards, which a new program is likely to change. */
static bool begin(const PJRT_LoadedExecutable_Execute_Args *args, struct trace_span *run)
{
    struct trace_slot *slot = ledger_lock();
    struct program *program = programs_find(args->executable);
    *run = (struct trace_span){.begin_ns = trace_now_ns(),
                               .value = program ? program->number : 0,
                               .kind = TRACE_RUN,
                               .device = (uint16_t)devices_index(args->execute_device)};
    slot->counts.launches += run->device == 0;
    if (program)
        steps_add_launch(slot, program, args->execute_device, args->num_args);
    bool wants_sample =
        devices_is_sample_due(run->begin_ns) || (program && program->launches[run->device] <= 2);
    ledger_unlock();
    return wants_sample;
}

static void on_finished(PJRT_Error *error, void *context)
{
    struct trace_span *run = context;
    inner_drop_error(error); /* the client gets a copy of its own */
    ledger_lock()->counts.finished += run->device == 0;
    run->end_ns = trace_now_ns();
    ledger_add_span(*run);
    ledger_unlock();
    free(run);
}

static PJRT_Error *execute_with_events(PJRT_LoadedExecutable_Execute_Args *args)
{
    struct trace_span *run = malloc(sizeof *run);
    if (!run)
        return inner->PJRT_LoadedExecutable_Execute(args);
    bool wants_sample = begin(args, run);
    PJRT_Error *error = inner->PJRT_LoadedExecutable_Execute(args);
    bool has_event = !error && args->device_complete_events && args->num_devices > 0;
    inner_when_ready(has_event ? args->device_complete_events[0] : NULL, on_finished, run);
    if (wants_sample || error)
        devices_sample_hbm();
    return error;
}

/* A client need not ask to hear of the end, and then the tracer asks for itself. */
static PJRT_Error *execute(PJRT_LoadedExecutable_Execute_Args *args)
{
    if (args->device_complete_events)
        return execute_with_events(args);
    PJRT_Event **events = (PJRT_Event **)calloc(args->num_devices, sizeof *events);
    args->device_complete_events = events;
    PJRT_Error *error = execute_with_events(args);
    args->device_complete_events = NULL;
    for (size_t i = 0; events && !error && i < args->num_devices; i++)
        INNER_ASK(Event_Destroy, &(PJRT_Event_Destroy_Args){.event = events[i]});
    free((void *)events);
    return error;
}

void launches_intercept(PJRT_Api *api)
{
    INTERCEPT(api, LoadedExecutable_Execute, execute);
}
