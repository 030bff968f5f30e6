/* The launcher's connection to the agent of one host.
 *
 *     connecting -> [installing -> connecting] -> greeted -> lost
 *
 * A connection that fails before the greeting may be tried again. After it, nothing is. */
#pragma once

#include "hosts/route/route.h"
#include "io/channel.h"
#include "survey/survey.h"
#include "wire/agent_protocol.h"

struct host {
    struct cluster *cluster;
    int index;                 /* in the cluster */
    int worker;                /* in the whole slice, of which the job may have a part */
    const struct route *route; /* NULL for a host that some other launcher looks after */

    struct stream stream;
    struct channel channel;
    enum route_purpose purpose;
    bool has_installed;
    int retries;
    struct watch *retry_timer;
    bool has_greeted;
    int silent_beats;
    uint64_t heard_at_ms;
    bool is_maintenance_due;

    bool is_awaited;
    struct survey *survey;
    struct route_failure loss; /* its text is NULL unless the connection is gone */
};

/* Connects if need be, and sends the cluster's current survey. */
void host_ask(struct host *host);

/* Called BEATS_PER_TIMEOUT times in each timeout. */
void host_beat(struct host *host);

/* Ends the connection, and tells the cluster's listener. */
void host_give_up(struct host *host, const char *reason);

/* The first lets the agent exit, and the second waits for that. Neither tells anybody. */
void host_hang_up(struct host *host);
void host_collect(struct host *host);

/* Ends a frame begun in `host->channel.outgoing`, and sends it. */
void host_send(struct host *host, size_t frame_start);

/* "worker 2 (10.0.0.7)". */
const char *host_describe(const struct host *host);
