#include "agent/rank_store.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

void rank_store_remove(pid_t parent)
{
    /* A process that has been given the id since may be another job's. */
    if (parent != getpid() && (kill(parent, 0) == 0 || errno != ESRCH))
        return;
    char path[64];
    snprintf(path, sizeof path, "/dev/shm/torch_tpu_pg_store_%d", parent);
    unlink(path);
}
