#include "agent/children.h"

#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

void children_adopt_orphans(void)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

bool children_exist(void)
{
    siginfo_t info;
    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

/* The line reads "pid (name) state parent ...", and the name may hold anything. */
static pid_t parent_of(int pid)
{
    char text[256];
    snprintf(text, sizeof text, "/proc/%d/stat", pid);
    SCOPED_FD fd = open(text, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, text, sizeof text - 1);
    if (size <= 0)
        return 0;
    text[size] = '\0';
    const char *name_end = strrchr(text, ')');
    return name_end && strlen(name_end) > 4 ? (pid_t)strtol(name_end + 4, NULL, 10) : 0;
}

size_t children_visit(bool (*visit)(void *context, pid_t child), void *context)
{
    DIR *proc = children_exist() ? opendir("/proc") : NULL;
    if (!proc)
        return 0;
    size_t count = 0;
    pid_t self = getpid();
    for (const struct dirent *entry; (entry = readdir(proc));) {
        int pid;
        if (text_to_int(entry->d_name, 1, INT_MAX, &pid) && parent_of(pid) == self)
            count += visit(context, pid);
    }
    closedir(proc);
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
