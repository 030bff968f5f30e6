/* Makes the first host the launcher of a job, so that this machine is no longer needed. */
#pragma once

#include "hosts/route/ssh.h"
#include "job/orders.h"

/* `cluster` is surveyed, and all of it is remote. Fills in the orders' logins and known hosts, and
 * returns once the job is running there. */
int handover(const struct cluster *cluster, const struct ssh *ssh, struct orders *orders,
             struct error *err);

/* The other side: `slicerun supervise`, with the orders on standard input. Returns the exit status,
 * or -1. */
int handover_accept(struct arena *arena, struct error *err);
