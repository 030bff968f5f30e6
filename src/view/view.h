/* The live view: how the hosts are doing, once something has lasted a while.
 *
 * On a terminal it is a footer. Elsewhere it is a line now and then. With a quiet cluster there is
 * none, and the start functions return NULL. */
#pragma once

#include <stdint.h>

enum {
    VIEW_TICK_MS = 250,
    VIEW_DELAY_MS = 2000,
    VIEW_PATIENCE_MS = 10000, /* until a plain line says who is awaited */
    VIEW_BACKOFF = 3,         /* the next comes when the wait is this many times as long */
};

struct cluster;
struct attempt;

/* While the hosts are being reached, and nothing else is printed. */
struct connect_view *connect_view_start(const struct cluster *cluster);

struct job_view *job_view_start(const struct attempt *attempt);

/* These erase it, and accept NULL. */
void connect_view_stop(struct connect_view *view);
void job_view_stop(struct job_view *view);
