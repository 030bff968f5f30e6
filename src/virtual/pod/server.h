/* The parts of the one process that serves a virtual pod. */
#pragma once

#include "base/arena.h"
#include "topology/shape.h"
#include "virtual/pod/claim.h"
#include "virtual/pod/pod.h"

/* host_files.c */

/* Every host has the same /sys, so there is one, in the folder above the hosts' roots. */
int host_files_create_shared(const char *root, const struct shape *shape, struct error *err);
int host_files_create(const char *root, const char *name, const struct shape *shape,
                      struct error *err);

/* "/dev/accel0" or "/dev/vfio/0". */
const char *host_files_node(struct arena *arena, const struct generation *generation, int node);

/* metadata_server.c */

/* Serves for as long as the process lives. */
void metadata_server_start(const struct pod *pod);

/* session.c */

struct sessions {
    const struct pod *pod;
    struct arena arena;
    const char *python; /* found on first use */
    struct session *first;
};

/* Tells each process its place, and hands copies of the sockets to a new executor. Both arrays
 * are in task order. */
int sessions_start(struct sessions *sessions, const struct claim *const *claims, const int *sockets,
                   struct error *err);

/* The same for the first process of a rehearsal, whose peers are phantoms. */
int sessions_start_rehearsed(struct sessions *sessions, const struct claim *claim, int socket,
                             struct error *err);

/* The same for one process that only compiles, for the topology of that name. */
int sessions_start_described(struct sessions *sessions, const char *name, int slices, int socket,
                             struct error *err);

/* Collects the executors that have ended. The processes of one that died are told how. */
void sessions_reap(struct sessions *sessions);

void sessions_kill(struct sessions *sessions);

/* switchboard.c */

struct switchboard *switchboard_start(const struct pod *pod);

/* Kills the executors. The process is expected to exit. */
void switchboard_stop(struct switchboard *board);
