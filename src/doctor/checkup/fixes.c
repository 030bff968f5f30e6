#include "doctor/checkup/fixes.h"

#include "base/text.h"
#include "doctor/checkup/checkup.h"
#include "machine/machine.h"

#include <limits.h>
#include <signal.h>

static const struct field FIX[] = {
    {TEXT_FIELD(fix, machine)},
    {FIELD(fix, pid), .max = INT_MAX},
    {FIELD(fix, start_ticks)},
    {0},
};

const struct field FIXES_FIELDS[] = {{LIST_FIELD(fixes, items, count, FIX)}, {0}};

static bool is_same_process(struct arena *arena, const struct fix *fix)
{
    struct holder now;
    return holders_describe(arena, fix->pid, "", &now) && now.start_ticks == fix->start_ticks;
}

/* A stopped process acts on SIGTERM only once it runs again. */
static void terminate(int pid)
{
    if (kill(pid, SIGTERM) == 0)
        kill(pid, SIGCONT);
}

void fixes_apply(struct fixes fixes, struct env env)
{
    SCOPED_ARENA arena = {0};
    const char *machine = checkup_machine(&arena, env);
    for (size_t i = 0; i < fixes.count; i++) {
        const struct fix *fix = &fixes.items[i];
        if (!text_equal(fix->machine, machine))
            continue;
        if (fix->pid == 0)
            lock_files_remove_stale(machine_root(env));
        else if (fix->pid > 0 && is_same_process(&arena, fix))
            terminate(fix->pid);
    }
}
