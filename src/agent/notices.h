/* Compute Engine's warnings that it is about to stop this machine. */
#pragma once

#include <signal.h>

enum notice { NOTICE_NONE, NOTICE_PREEMPTION, NOTICE_MAINTENANCE };

/* The watching thread tells of a notice by this signal plus the notice. Users send no such signal,
 * whereas a scheduler may send SIGUSR1 to every process of a job. */
#define NOTICE_SIGNALS SIGRTMIN

/* Blocks for a few seconds at worst. */
enum notice notices_ask(void);

/* From now on this process is signalled with each notice, again and again while that holds. */
void notices_watch(void);
