#include "agent/lookout.h"

#include "io/pacemaker.h"
#include "machine/machine.h"
#include "wire/agent_protocol.h"

#include <stdlib.h>
#include <unistd.h>

struct lookout {
    struct channel *channel;
    size_t count;
    pid_t (*pid_of)(const void *context, size_t task);
    const void *context;

    struct activity *tasks;
    pid_t driver;
    struct activity of_driver;

    struct arena arena; /* holds the requests */
    struct stack_request **requests;
    struct watch *timer;
};

struct lookout *lookout_open(struct channel *channel, size_t count,
                             pid_t (*pid_of)(const void *context, size_t task), const void *context)
{
    SCOPED_ARENA arena = {0};
    struct lookout *lookout = or_abort(malloc(sizeof *lookout));
    *lookout = (struct lookout){channel,
                                count,
                                pid_of,
                                context,
                                .tasks = or_abort(calloc(count + 1, sizeof *lookout->tasks)),
                                .driver = machine_driver(env_from_strings(&arena, environ))};
    return lookout;
}

void lookout_send_pulse(struct lookout *lookout)
{
    struct buf *out = &lookout->channel->outgoing;
    size_t start = wire_begin(out, AGENT_PULSE);
    wire_put_u32(out, lookout->driver &&
                          activity_has_worked(&lookout->of_driver, lookout->driver, false));
    for (size_t i = 0; i < lookout->count; i++) {
        pid_t pid = lookout->pid_of(lookout->context, i);
        bool has_worked = pid && activity_has_worked(&lookout->tasks[i], pid, true);
        wire_put_u32(out, pid && proc_is_stopped(pid) ? PULSE_STOPPED
                          : has_worked                ? PULSE_WORKED
                                                      : PULSE_IDLE);
    }
    wire_end(out, start);
    pacemaker_flush(lookout->channel);
}

static void on_stacks_written(void *context)
{
    struct lookout *lookout = context;
    struct buf *out = &lookout->channel->outgoing;
    watch_stop(&lookout->timer);
    size_t start = wire_begin(out, AGENT_STACKS);
    for (size_t i = 0; i < lookout->count; i++) {
        struct stacks stacks = stacks_collect(&lookout->arena, lookout->requests[i]);
        wire_put_fields(out, STACKS_FIELDS, &stacks);
        pid_t pid = lookout->pid_of(lookout->context, i);
        if (pid) /* writing its stacks was no progress */
            activity_has_worked(&lookout->tasks[i], pid, true);
    }
    wire_end(out, start);
    pacemaker_flush(lookout->channel);
    arena_free(&lookout->arena);
}

void lookout_send_stacks(struct lookout *lookout)
{
    if (lookout->timer)
        return;
    lookout->requests = (struct stack_request **)arena_array(&lookout->arena, lookout->count,
                                                             sizeof *lookout->requests);
    for (size_t i = 0; i < lookout->count; i++) {
        pid_t pid = lookout->pid_of(lookout->context, i);
        lookout->requests[i] = pid ? stacks_request(&lookout->arena, pid) : NULL;
    }
    lookout->timer = watch_timer(STACKS_PATIENCE_MS, on_stacks_written, lookout);
}

void lookout_close(struct lookout *lookout)
{
    if (!lookout)
        return;
    for (size_t i = 0; i < lookout->count; i++)
        activity_free(&lookout->tasks[i]);
    activity_free(&lookout->of_driver);
    watch_stop(&lookout->timer);
    arena_free(&lookout->arena);
    free(lookout->tasks);
    free(lookout);
}
