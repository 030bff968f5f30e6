/* This process's slot in the agent's memory, and the one lock over all of the tracer's state.
 * The lock is never held during a call to the plugin, so the plugin's callbacks may take it. */
#pragma once

#include "wire/trace_memory.h"

/* A forked child gets a slot of its own, the first time that it asks. Without the agent's memory,
 * the counts go to a slot that nobody reads. */
struct trace_slot *ledger_lock(void);
void ledger_unlock(void);

/* With the lock held. Does nothing unless a timeline is wanted. */
void ledger_add_span(struct trace_span span);

/* Around a call or a copy, for a kind below TRACE_ACTIVITIES. These take the lock. */
void ledger_enter(enum trace_kind kind);
void ledger_leave(enum trace_kind kind);
