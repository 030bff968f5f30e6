/* What can go wrong with a virtual host. `agent` is a child of this process that has not been
 * collected; only it and its descendants are signalled. */
#pragma once

#include "virtual/pod/pod.h"

/* The agent and all that it started die at once, so that none can tell of the others' end. */
void fault_kill_host(pid_t agent);

/* The agent and all that it started get SIGTERM, as when systemd shuts a machine down. */
void fault_shut_down_host(pid_t agent);

/* Stops what the agent has started, and leaves the agent running. Returns how many workers that
 * is; one that is still being started is left alone. */
size_t fault_freeze_workers(pid_t agent);

/* Makes the host's metadata give a notice, until it is withdrawn. `notice` is POD_PREEMPTION_FILE
 * or POD_MAINTENANCE_FILE. */
int fault_give_notice(const struct pod_host *host, const char *notice, struct error *err);
void fault_withdraw_notice(const struct pod_host *host, const char *notice);
