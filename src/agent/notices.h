/* Compute Engine's warnings that it is about to stop this machine. */
#pragma once

#include <signal.h>

/* Also the signals by which the watching thread tells of them. */
enum notice { NOTICE_NONE = 0, NOTICE_PREEMPTION = SIGUSR1, NOTICE_MAINTENANCE = SIGUSR2 };

/* Blocks for a few seconds at worst. */
enum notice notices_ask(void);

/* From now on this process is signalled with each notice, again and again while that holds. */
void notices_watch(void);
