#include "doctor/checkup/fixes.h"

#include "base/text.h"
#include "doctor/checkup/lock_files.h"
#include "machine/machine.h"

#include <signal.h>

static bool is_same_process(struct arena *arena, const struct repair *repair)
{
    struct holder now;
    return holders_describe(arena, repair->pid, "", &now) && now.start_ticks == repair->start_ticks;
}

/* A stopped process acts on SIGTERM only once it runs again. */
static void terminate(int pid)
{
    if (kill(pid, SIGTERM) == 0)
        kill(pid, SIGCONT);
}

void repairs_apply(struct repairs repairs, struct env env)
{
    SCOPED_ARENA arena = {0};
    const char *machine = checkup_machine(&arena, env);
    for (size_t i = 0; i < repairs.count; i++) {
        const struct repair *repair = &repairs.items[i];
        if (!text_equal(repair->machine, machine))
            continue;
        if (repair->pid == 0)
            lock_files_remove_stale(machine_root(env));
        else if (repair->pid > 0 && is_same_process(&arena, repair))
            terminate(repair->pid);
    }
}
