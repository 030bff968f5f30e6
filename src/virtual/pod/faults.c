#include "virtual/pod/faults.h"

#include "base/file.h"
#include "base/numbers.h"
#include "base/text.h"

#include <dirent.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_STAT = 4096 };

/* "pid (name) state parent ...", where the name may hold anything; empty once it has gone. */
static const char *read_stat(struct arena *arena, pid_t pid)
{
    SCOPED_BUF text = {0};
    struct error gone;
    file_read(arena_printf(arena, "/proc/%d/stat", pid), MAX_STAT, &text, &gone);
    return arena_copy_buf(arena, &text);
}

static pid_t parent_of(pid_t pid)
{
    SCOPED_ARENA arena = {0};
    const char *name_end = strrchr(read_stat(&arena, pid), ')');
    return name_end && strlen(name_end) > 4 ? (pid_t)strtol(name_end + 4, NULL, 10) : 0;
}

static bool is_agent(pid_t pid)
{
    SCOPED_ARENA arena = {0};
    return strstr(read_stat(&arena, pid), " (slicerun-agent) ") != NULL;
}

/* A stopped process neither starts nor collects children, so their ids stay theirs. */
static struct numbers stop_and_list_children(struct arena *arena, pid_t parent)
{
    struct numbers children = {0};
    DIR *proc = kill(parent, SIGSTOP) == 0 ? opendir("/proc") : NULL;
    if (!proc)
        return children;
    for (const struct dirent *entry; (entry = readdir(proc));) {
        int pid;
        if (text_to_int(entry->d_name, 1, INT_MAX, &pid) && parent_of(pid) == parent)
            numbers_push(arena, &children, pid);
    }
    closedir(proc);
    return children;
}

/* Returns the whole tree, with each parent before its children. */
static struct numbers stop_tree(struct arena *arena, pid_t root)
{
    struct numbers tree = {0};
    numbers_push(arena, &tree, root);
    for (size_t i = 0; i < tree.count; i++) {
        struct numbers children = stop_and_list_children(arena, tree.at[i]);
        for (size_t child = 0; child < children.count; child++)
            numbers_push(arena, &tree, children.at[child]);
    }
    return tree;
}

void fault_kill_host(pid_t agent)
{
    SCOPED_ARENA arena = {0};
    struct numbers tree = stop_tree(&arena, agent);
    for (size_t i = tree.count; i-- > 0;)
        kill(tree.at[i], SIGKILL);
}

void fault_shut_down_host(pid_t agent)
{
    SCOPED_ARENA arena = {0};
    struct numbers tree = stop_tree(&arena, agent);
    for (size_t i = tree.count; i-- > 0;) {
        kill(tree.at[i], SIGTERM);
        kill(tree.at[i], SIGCONT);
    }
}

size_t fault_freeze_workers(pid_t agent)
{
    SCOPED_ARENA arena = {0};
    struct numbers tree = stop_tree(&arena, agent);
    size_t workers = 0;
    for (size_t i = tree.count; i-- > 0;) {
        if (is_agent(tree.at[i]))
            kill(tree.at[i], SIGCONT);
        else
            workers += is_agent(parent_of(tree.at[i]));
    }
    return workers;
}

static const char *notice_path(struct arena *arena, const struct pod_host *host, const char *notice)
{
    return arena_printf(arena, "%s/%s", host->folder, notice);
}

int fault_give_notice(const struct pod_host *host, const char *notice, struct error *err)
{
    SCOPED_ARENA arena = {0};
    return file_write(notice_path(&arena, host, notice), "", 0, err);
}

void fault_withdraw_notice(const struct pod_host *host, const char *notice)
{
    SCOPED_ARENA arena = {0};
    unlink(notice_path(&arena, host, notice));
}
