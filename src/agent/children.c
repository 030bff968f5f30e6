/* This process's children, including the orphans that it has adopted as a subreaper.
 *
 * Only direct children are ever signalled: until we collect one, its id cannot be reused. Deeper
 * descendants become children as their parents die. */
#include "agent/tasks.h"

#include "io/proc.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

void children_adopt_orphans(void)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

/* A pipe signals the owner of one end when the other is closed, and either may be first. The
 * kernel holds on to the group itself, so a reused id is safe. */
void children_tether(pid_t group, int ends[2])
{
    if (pipe2(ends, O_CLOEXEC) < 0) {
        ends[0] = ends[1] = -1;
        return;
    }
    for (int i = 0; i < 2; i++) {
        if (fcntl(ends[i], F_SETSIG, SIGKILL) == 0 && fcntl(ends[i], F_SETOWN, -group) == 0)
            fcntl(ends[i], F_SETFL, O_ASYNC);
    }
}

bool children_exist(void)
{
    siginfo_t info;
    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

size_t children_visit(bool (*visit)(void *context, pid_t child), void *context)
{
    SCOPED_ARENA arena = {0};
    struct numbers all = children_exist() ? proc_list(&arena) : (struct numbers){0};
    size_t count = 0;
    pid_t self = getpid();
    for (size_t i = 0; i < all.count; i++) {
        if (proc_status(all.at[i]).parent == self)
            count += visit(context, all.at[i]);
    }
    return count;
}

static bool kill_child(UNUSED void *context, pid_t child)
{
    return kill(child, SIGKILL) == 0;
}

size_t children_kill(void)
{
    return children_visit(kill_child, NULL);
}
