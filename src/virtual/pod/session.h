/* The slices that are running, each with its executor. */
#pragma once

#include "virtual/pod/claim.h"
#include "virtual/pod/pod.h"

struct sessions {
    const struct pod *pod;
    const char *python; /* found on first use */
    struct session *first;
};

/* Tells each process its place, and hands copies of the sockets to a new executor. Both arrays
 * are in task order. */
int sessions_start(struct sessions *sessions, const struct claim *const *claims, const int *sockets,
                   struct error *err);

/* Collects the executors that have ended. The processes of one that died are told how. */
void sessions_reap(struct sessions *sessions);

void sessions_kill(struct sessions *sessions);
