/* What it takes to stand in front of another PJRT plugin. */
#pragma once

#include "pjrt/library.h"

struct shim {
    const char *name;     /* for errors: "tracer" */
    const char *variable; /* names the plugin behind it */
    const PJRT_Api *(*get_api)(void);
    void (*intercept)(PJRT_Api *api);
};

/* Sets `inner`, and returns the library's table, which is never NULL. Call it once. */
const PJRT_Api *shim_install(struct shim shim);

/* inner.c */

extern const PJRT_Api *inner;

/* For our own questions, whose failure must not become the job's. True if answered. */
#define INNER_ASK(name, args) inner_ask(offsetof(PJRT_Api, PJRT_##name), args, sizeof *(args))

bool inner_ask(size_t slot, void *args, size_t size);

/* Accepts NULL. */
void inner_drop_error(PJRT_Error *error);

/* Calls back exactly once: at once, if the event is NULL or cannot be listened to. */
void inner_when_ready(PJRT_Event *event, void (*callback)(PJRT_Error *, void *), void *context);

/* Puts `function` in a slot of `api`, if the plugin has one there. */
#define INTERCEPT(api, name, function)                                                             \
    do {                                                                                           \
        if (PJRT_HAS(api, PJRT_##name) && (api)->PJRT_##name)                                      \
            (api)->PJRT_##name = function;                                                         \
    } while (0)
