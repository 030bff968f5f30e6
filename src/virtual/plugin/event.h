/* A result that arrives once, shared by reference count. */
#pragma once

#include "pjrt/calls.h"

/* Both return NULL when memory runs out. */
PJRT_Event *event_create(void);
PJRT_Event *event_create_ready(void);

PJRT_Event *event_retain(PJRT_Event *event);
void event_release(PJRT_Event *event); /* accepts NULL */

/* Takes `error`, and runs the callbacks on this thread. The caller must hold a reference. */
void event_complete(PJRT_Event *event, PJRT_Error *error);

/* Blocks, and returns a copy of the error. */
PJRT_Error *event_wait(PJRT_Event *event);

void event_install(PJRT_Api *api);
