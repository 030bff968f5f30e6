/* Answers the launcher's watchdog about the tasks of this host. It looks only when asked. */
#pragma once

#include "io/channel.h"

#include <sys/types.h>

struct lookout;

/* `pid_of` gives a task's process, or 0 once it has gone. */
struct lookout *lookout_open(struct channel *channel, size_t count,
                             pid_t (*pid_of)(const void *context, size_t task),
                             const void *context);

void lookout_send_pulse(struct lookout *lookout);

/* The answer follows from the event loop. */
void lookout_send_stacks(struct lookout *lookout);

/* Accepts NULL. */
void lookout_close(struct lookout *lookout);
