/* Removes the oldest jobs' folders, while a new job runs. docs/jobs.md gives the bounds. */
#pragma once

#include "records/record.h"

#include <pthread.h>

struct retention {
    const struct record *own;
    pthread_t thread;
    bool is_running;
};

/* Neither struct may move until retention_finish. */
void retention_start(struct retention *retention, const struct record *own);

void retention_finish(struct retention *retention);
