/* The launcher's connections, one to the agent of each host. */
#pragma once

#include "agent/survey.h"
#include "io/channel.h"
#include "transport/route.h"
#include "wire/agent_protocol.h"

struct host {
    struct cluster *cluster;
    int index;
    const struct route *route; /* NULL for a host that some other launcher looks after */
    struct stream stream;
    struct channel channel;
    bool has_greeted;
    int silent_beats;

    bool is_awaited;
    struct survey *survey;
    const char *loss; /* why the connection is gone, or NULL */
};

/* Whoever is using the hosts at the moment. */
struct cluster_listener {
    void *context;
    bool (*on_frame)(void *context, struct host *host, struct frame *frame);
    void (*on_lost)(void *context, struct host *host);
};

struct cluster {
    struct arena *arena;
    struct host *hosts;
    size_t count;
    int timeout_ms; /* of silence, after which a remote host and its launcher give each other up */

    struct cluster_listener listener;
    size_t awaited;
    struct watch *heartbeat;
};

/* A route with no argv is left out. The cluster must not move afterwards. */
void cluster_create(struct arena *arena, struct cluster *cluster, const struct route *routes,
                    size_t count, int timeout_ms);

/* Connects, all at once, to each host that is not connected, and has every host answer. Fails
 * only for hosts that cannot be reached; what the others found is in their surveys. */
int cluster_survey(struct cluster *cluster, const struct survey_request *request,
                   struct error *err);

void cluster_close(struct cluster *cluster);

/* "worker 2 (10.0.0.7)". */
const char *host_describe(const struct host *host);

/* Ends the connection, and tells the listener. */
void host_give_up(struct host *host, const char *reason);

/* "workers 0-2, 5" for the hosts whose entry in `is_member` is set. */
const char *cluster_describe_hosts(const struct cluster *cluster, const bool *is_member);

/* Makes one error of the hosts' texts, naming together those that have the same. NULL is none.
 * Returns 0 if there is none at all. */
int cluster_merge_errors(const struct cluster *cluster, const char *const *texts,
                         struct error *err);
