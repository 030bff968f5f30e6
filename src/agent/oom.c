/* Whether the kernel has killed a process for memory, which looks like any other SIGKILL. */
#include "agent/tasks.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_FILE = 1 << 16, MAX_KERNEL_RECORD = 8192 };

static const char *read_text(struct arena *arena, const char *root, const char *path)
{
    SCOPED_BUF text = {0};
    struct error unread;
    if (file_read(arena_printf(arena, "%s%s", root, path), MAX_FILE, &text, &unread) < 0)
        return "";
    return arena_copy_buf(arena, &text);
}

/* memory.events, memory.oom_control and vmstat have this line alike, and never first. */
static long read_kills(struct arena *arena, const char *root, const char *path)
{
    static const char KEY[] = "\noom_kill ";
    const char *line = strstr(read_text(arena, root, path), KEY);
    return line ? strtol(line + strlen(KEY), NULL, 10) : -1;
}

/* A group counts in the nearest folder that has the controller. In a container, only the top of
 * the path may be mounted. */
static long read_nearest(struct arena *arena, const char *root, const char *mount,
                         const char *group, const char *file)
{
    char *path = arena_strdup(arena, group);
    for (;;) {
        long kills = read_kills(arena, root, arena_printf(arena, "%s%s/%s", mount, path, file));
        char *slash = strrchr(path, '/');
        if (kills >= 0 || !slash)
            return kills;
        *slash = '\0';
    }
}

static long count_in_group(struct arena *arena, const char *root)
{
    struct strings lines = strings_split(arena, read_text(arena, root, "/proc/self/cgroup"), '\n');
    for (size_t i = 0; i < lines.count; i++) { /* version 2 is listed last */
        const char *controllers = lines.items[i] + strcspn(lines.items[i], ":");
        const char *group = text_after(controllers, ":memory:");
        if (group)
            return read_nearest(arena, root, "/sys/fs/cgroup/memory", group, "memory.oom_control");
        group = text_after(controllers, "::");
        if (group)
            return read_nearest(arena, root, "/sys/fs/cgroup", group, "memory.events");
    }
    return -1;
}

struct oom_counts oom_count(const char *root)
{
    SCOPED_ARENA arena = {0};
    return (struct oom_counts){.group = count_in_group(&arena, root),
                               .machine = read_kills(&arena, root, "/proc/vmstat")};
}

static bool is_in_kernel_log(struct arena *arena, const char *root, pid_t pid)
{
    SCOPED_FD fd =
        open(arena_printf(arena, "%s/dev/kmsg", root), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    const char *wanted = arena_printf(arena, "Killed process %d (", pid);
    char record[MAX_KERNEL_RECORD];
    for (ssize_t size; (size = read(fd, record, sizeof record));) {
        if (size < 0 && errno != EPIPE) /* which only says that old records were overwritten */
            break;
        if (size > 0 && memmem(record, (size_t)size, wanted, strlen(wanted)))
            return true;
    }
    return false;
}

const char *oom_evidence(struct arena *arena, const char *root, struct oom_counts before, pid_t pid)
{
    struct oom_counts now = oom_count(root);
    bool in_group = before.group >= 0 && now.group > before.group;
    bool on_machine = before.machine >= 0 && now.machine > before.machine;
    if ((in_group || on_machine) && is_in_kernel_log(arena, root, pid))
        return arena_printf(arena, "the kernel's log names pid %d", pid);
    if (in_group)
        return "the count of such kills in the job's cgroup rose";
    /* Where the group has a count, a kill that it lacks was of someone else's process. */
    return on_machine && before.group < 0 ? "the machine's count of such kills rose" : NULL;
}
