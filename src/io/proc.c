#include "io/proc.h"

#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { NS_PER_SECOND = 1000000000, MAX_CHILDREN_TEXT = 1 << 20 };

struct start {
    char text[256];
};

static struct start read_start(pid_t pid, const char *name)
{
    struct start start;
    snprintf(start.text, sizeof start.text, "/proc/%d/%s", pid, name);
    SCOPED_FD fd = open(start.text, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, start.text, sizeof start.text - 1);
    start.text[size > 0 ? size : 0] = '\0';
    return start;
}

enum stat_field { STAT_STATE = 0, STAT_PARENT = 1, STAT_CHILD_FAULTS = 8 };

/* The line reads "pid (name) state parent ...", and the name may hold anything. */
static const char *stat_field(const struct start *stat, enum stat_field field)
{
    const char *space = strrchr(stat->text, ')');
    for (int passed = 0; space && passed <= (int)field; passed++)
        space = strchr(space + 1, ' ');
    return space ? space + 1 : "";
}

struct proc_status proc_status(pid_t pid)
{
    struct start stat = read_start(pid, "stat");
    return (struct proc_status){*stat_field(&stat, STAT_STATE),
                                (pid_t)strtol(stat_field(&stat, STAT_PARENT), NULL, 10)};
}

bool proc_is_stopped(pid_t pid)
{
    char state = proc_status(pid).state;
    return state == 'T' || state == 't';
}

static uint64_t number_after(const char *text, const char *label)
{
    const char *found = strstr(text, label);
    return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

struct proc_usage proc_usage(pid_t pid)
{
    struct start io = read_start(pid, "io");
    struct start schedule = read_start(pid, "schedstat");
    struct start stat = read_start(pid, "stat");
    struct proc_usage usage = {
        .main_thread_ns = number_after(schedule.text, ""),
        .io_bytes = number_after(io.text, "rchar:") + number_after(io.text, "wchar:"),
        .child_faults = strtoull(stat_field(&stat, STAT_CHILD_FAULTS), NULL, 10)};
    clockid_t clock;
    struct timespec time;
    if (clock_getcpuclockid(pid, &clock) == 0 && clock_gettime(clock, &time) == 0)
        usage.cpu_ns = (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
    return usage;
}

/* The entries of a folder that are numbers. */
static struct numbers list_ids(struct arena *arena, const char *path)
{
    struct numbers ids = {0};
    DIR *folder = opendir(path);
    if (!folder)
        return ids;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        int id;
        if (text_to_int(entry->d_name, 0, INT_MAX, &id))
            numbers_push(arena, &ids, id);
    }
    closedir(folder);
    return ids;
}

struct numbers proc_list(struct arena *arena)
{
    return list_ids(arena, "/proc");
}

/* Each thread has children of its own. Returns whether any of them could be asked. */
static bool add_children(struct arena *arena, pid_t pid, struct numbers *tree)
{
    struct numbers threads = list_ids(arena, arena_printf(arena, "/proc/%d/task", pid));
    bool has_answered = false;
    for (size_t i = 0; i < threads.count; i++) {
        SCOPED_BUF text = {0};
        struct error ignored;
        const char *path = arena_printf(arena, "/proc/%d/task/%d/children", pid, threads.at[i]);
        has_answered |= file_read(path, MAX_CHILDREN_TEXT, &text, &ignored) == 0;
        struct strings words = strings_split(arena, buf_text(&text), ' ');
        for (size_t w = 0; w < words.count; w++) {
            int child;
            if (text_to_int(words.items[w], 1, INT_MAX, &child))
                numbers_push(arena, tree, child);
        }
    }
    return has_answered;
}

struct numbers proc_tree(struct arena *arena, pid_t root)
{
    struct numbers tree = {0};
    numbers_push(arena, &tree, root);
    if (!add_children(arena, root, &tree))
        return (struct numbers){0};
    for (size_t i = 1; i < tree.count; i++)
        add_children(arena, tree.at[i], &tree);
    return tree;
}

const char *proc_find_open_file(struct arena *arena, pid_t pid, const char *part_of_name)
{
    struct numbers fds = list_ids(arena, arena_printf(arena, "/proc/%d/fd", pid));
    for (size_t i = 0; i < fds.count; i++) {
        char target[PATH_MAX] = "";
        const char *link = arena_printf(arena, "/proc/%d/fd/%d", pid, fds.at[i]);
        if (readlink(link, target, sizeof target - 1) > 0 && strstr(target, part_of_name))
            return link;
    }
    return NULL;
}
