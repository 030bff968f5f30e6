/* Lets a host's first Python task import the script's libraries, and then fork the others.
 *
 *     agent:         starts the first task          adopts the forks, or starts fresh tasks
 *     first task:        imports, forks, and sends their pids; or sends none
 *
 * Until it forks, that task is like any other, so it can give up at any point. The forks are
 * orphaned at once, which makes them the agent's children. They run only once they are released.
 * python/slicerun/_task/forking.py is the other side. */
#pragma once

#include "base/numbers.h"
#include "io/loop.h"
#include "io/process.h"

struct forking {
    int socket; /* -1 unless an answer is awaited */
    struct watch *watch;
    struct buf answer;
    size_t others;
    loop_callback *on_answer;
    void *context;
};

/* Whether forks of the first could stand for the others. It stays so while all get the same
 * variables, whatever their values. */
bool forking_suits(const struct spawn *spawns, size_t count);

/* Starts spawns[0], as process_spawn does, with the variables and descriptors of the others. The
 * caller has set `on_answer` and `context`. */
pid_t forking_start(struct forking *forking, const struct spawn *spawns, size_t count,
                    struct error *err);

/* The pid of each of the others, all living children of this process; or none. */
struct numbers forking_pids(struct arena *arena, const struct forking *forking);

/* Forks that are not released exit without having run anything. */
void forking_end(struct forking *forking, bool releases);
