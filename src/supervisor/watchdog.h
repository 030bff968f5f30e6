/* Notices that a job has stopped making progress, and reports who waits for whom.
 *
 *     working -> quiet -> stacks asked for -> reported -> [ended by --hang-timeout]
 *
 * Any output, work or launch leads back to the start. docs/troubleshooting.md says what counts. */
#pragma once

#include "wire/wire.h"

struct attempt;
struct host;
struct watchdog;

/* NULL if the job's description asks for none, which every other function accepts. `on_hang` fires
 * once the timeout has passed and the report is out. */
struct watchdog *watchdog_start(struct attempt *attempt, void (*on_hang)(struct attempt *attempt));

/* Takes AGENT_PULSE and AGENT_STACKS. */
bool watchdog_take_frame(struct watchdog *watchdog, const struct host *host, struct frame *frame);

void watchdog_stop(struct watchdog *watchdog);
