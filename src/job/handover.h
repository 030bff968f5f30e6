/* Makes the first host the launcher of a job, so that this machine is no longer needed. */
#pragma once

#include "hosts/cluster/cluster.h"
#include "hosts/route/ssh.h"
#include "plan/plan.h"
#include "records/record.h"

struct peer {
    int worker;
    struct login login; /* by which the first host reaches it */
};

/* All that another machine needs to run a planned job as its launcher. */
struct orders {
    struct job_spec spec;
    struct record record; /* its id and target */
    struct plan plan;
    struct survey_request survey;

    struct peer *peers; /* one for each of the plan's hosts */
    size_t peer_count;
    const char *known_hosts;
};

/* Both ends are the same executable, so the one frame needs no version. */
void orders_put(struct buf *out, const struct orders *orders);
bool orders_take(struct arena *arena, struct frame *frame, struct orders *orders);

/* `cluster` is surveyed, and all of it is remote. Fills in the orders' peers and known hosts, and
 * returns once the job is running there. After any failure but ERROR_HOST_LOST, it is not. */
int handover(const struct cluster *cluster, const struct ssh *ssh, struct orders *orders,
             struct error *err);

/* The other side: `slicerun supervise`, with the orders on standard input. Returns the exit status,
 * or -1. */
int handover_accept(struct arena *arena, struct error *err);
