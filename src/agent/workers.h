/* The processes of one job on this host, and everything that they start.
 *
 *     running -> [stopping] -> all workers have exited -> their descendants have -> done
 *
 * Descendants that outlive the workers get SIGTERM, and SIGKILL after the grace period. */
#pragma once

#include "agent/tracing.h"
#include "io/channel.h"

/* Reads an AGENT_START frame; NULL if it is malformed. `on_done` fires from the event loop, after
 * the workers have freed themselves. */
struct workers *workers_start(struct frame *frame, struct channel *channel, struct tracing *tracing,
                              loop_callback *on_done, void *context);

void workers_add_credit(struct workers *workers, uint32_t bytes);
void workers_tell(const struct workers *workers, const char *line);
void workers_signal(const struct workers *workers, int signal);
struct lookout *workers_lookout(struct workers *workers);

/* A later call signals nobody again, but may bring the SIGKILL forward. */
void workers_stop(struct workers *workers, int signal, uint32_t grace_ms, uint32_t spared);

/* Stops them with the job's own grace period, when nobody is listening any more. If they are
 * already stopping, they keep the time that they were given. */
void workers_abandon(struct workers *workers);
