#include "virtual/plugin/event.h"

#include "pjrt/failure.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

struct listener {
    struct listener *next;
    void (*callback)(PJRT_Error *error, void *context);
    void *context;
};

struct PJRT_Event {
    atomic_int references;
    atomic_bool is_ready; /* once set, `error` never changes */
    PJRT_Error *error;
    pthread_mutex_t lock;
    pthread_cond_t became_ready;
    struct listener *listeners;
    struct listener **last_listener;
};

PJRT_Event *event_create(void)
{
    PJRT_Event *event = malloc(sizeof *event);
    if (event) {
        *event = (PJRT_Event){.references = 1,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .became_ready = PTHREAD_COND_INITIALIZER,
                              .last_listener = &event->listeners};
    }
    return event;
}

PJRT_Event *event_create_ready(void)
{
    PJRT_Event *event = event_create();
    if (event)
        event->is_ready = true;
    return event;
}

PJRT_Event *event_retain(PJRT_Event *event)
{
    event->references++;
    return event;
}

void event_release(PJRT_Event *event)
{
    if (event && --event->references == 0) {
        failure_destroy(event->error);
        free(event);
    }
}

void event_complete(PJRT_Event *event, PJRT_Error *error)
{
    pthread_mutex_lock(&event->lock);
    event->error = error;
    event->is_ready = true;
    struct listener *listener = event->listeners;
    pthread_cond_broadcast(&event->became_ready);
    pthread_mutex_unlock(&event->lock);

    while (listener) {
        struct listener *next = listener->next;
        listener->callback(failure_copy(error), listener->context);
        free(listener);
        listener = next;
    }
}

PJRT_Error *event_wait(PJRT_Event *event)
{
    pthread_mutex_lock(&event->lock);
    while (!event->is_ready)
        pthread_cond_wait(&event->became_ready, &event->lock);
    pthread_mutex_unlock(&event->lock);
    return failure_copy(event->error);
}

static PJRT_Error *api_destroy(PJRT_Event_Destroy_Args *args)
{
    event_release(args->event);
    return NULL;
}

static PJRT_Error *api_is_ready(PJRT_Event_IsReady_Args *args)
{
    args->is_ready = args->event->is_ready;
    return NULL;
}

static PJRT_Error *api_error(PJRT_Event_Error_Args *args)
{
    return event_wait(args->event);
}

static PJRT_Error *api_await(PJRT_Event_Await_Args *args)
{
    return event_wait(args->event);
}

static PJRT_Error *api_on_ready(PJRT_Event_OnReady_Args *args)
{
    PJRT_Event *event = args->event;
    struct listener *listener = malloc(sizeof *listener);
    if (!listener)
        return failure_out_of_memory();
    *listener = (struct listener){.callback = args->callback, .context = args->user_arg};

    pthread_mutex_lock(&event->lock);
    bool was_ready = event->is_ready;
    if (!was_ready) {
        *event->last_listener = listener;
        event->last_listener = &listener->next;
    }
    pthread_mutex_unlock(&event->lock);

    if (was_ready) {
        free(listener);
        args->callback(failure_copy(event->error), args->user_arg);
    }
    return NULL;
}

void event_install(PJRT_Api *api)
{
    api->PJRT_Event_Destroy = api_destroy;
    api->PJRT_Event_IsReady = api_is_ready;
    api->PJRT_Event_Error = api_error;
    api->PJRT_Event_Await = api_await;
    api->PJRT_Event_OnReady = api_on_ready;
}
