/* Runs gcloud with a deadline. It takes a second to start, so calls can overlap. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#include <sys/types.h>
#include <time.h>

/* A zeroed struct is a call that is not running. */
struct gcloud_call {
    pid_t pid;
    int output;
    int messages;
    int seconds;
    time_t deadline;
};

#define SCOPED_GCLOUD_CALL SCOPED(gcloud_call_cancel) struct gcloud_call

/* `words` follow "gcloud". It never prompts. */
int gcloud_call_start(struct gcloud_call *call, struct strings words, int seconds,
                      struct error *err);

/* Returns what gcloud printed, or NULL with its complaint and the next step in `err`. */
const char *gcloud_call_finish(struct arena *arena, struct gcloud_call *call, struct error *err);

void gcloud_call_cancel(struct gcloud_call *call);
