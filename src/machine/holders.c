#include "machine/holders.h"

#include "base/file.h"
#include "base/json.h"
#include "base/secret.h"
#include "base/text.h"

#include <dirent.h>
#include <glob.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { MAX_PROC_FILE = 8 << 20, START_TIME_AFTER_NAME = 19 };

/* A link in /proc gives the node's real path, which on a virtual host is not the usual one. */
struct nodes {
    struct strings names;
    struct strings real_paths;
};

static void add_nodes(struct arena *arena, const char *root, const char *pattern,
                      struct nodes *nodes)
{
    glob_t found;
    if (glob(arena_printf(arena, "%s%s", root, pattern), 0, NULL, &found) != 0)
        return;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char path[PATH_MAX];
        if (!realpath(found.gl_pathv[i], path))
            continue;
        strings_push(arena, &nodes->names, arena_strdup(arena, found.gl_pathv[i] + strlen(root)));
        strings_push(arena, &nodes->real_paths, arena_strdup(arena, path));
    }
    globfree(&found);
}

static struct strings open_files(struct arena *arena, int pid)
{
    struct strings paths = {0};
    const char *name = arena_printf(arena, "/proc/%d/fd", pid);
    DIR *folder = opendir(name);
    if (!folder)
        return paths;
    int fd = dirfd(folder);
    for (struct dirent *entry; (entry = readdir(folder));) {
        char path[PATH_MAX];
        ssize_t size = fd < 0 ? -1 : readlinkat(fd, entry->d_name, path, sizeof path);
        if (size > 0)
            strings_push(arena, &paths, arena_strndup(arena, path, (size_t)size));
    }
    closedir(folder);
    return paths;
}

/* Leaves `text` empty if the process has just gone. */
static void read_proc_file(struct arena *arena, int pid, const char *name, struct buf *text)
{
    struct error ignored;
    file_read(arena_printf(arena, "/proc/%d/%s", pid, name), MAX_PROC_FILE, text, &ignored);
}

static struct strings read_command(struct arena *arena, int pid)
{
    SCOPED_BUF text = {0};
    read_proc_file(arena, pid, "cmdline", &text);
    struct strings words = {0};
    for (size_t at = 0; at < text.size; at += strlen(text.data + at) + 1)
        strings_push(arena, &words, arena_strdup(arena, text.data + at));
    return words;
}

/* The fields of the stat file after the name; the first is the state. */
static struct strings read_status(struct arena *arena, int pid)
{
    SCOPED_BUF text = {0};
    read_proc_file(arena, pid, "stat", &text);
    const char *name_end = strrchr(buf_text(&text), ')');
    return strings_split(arena, name_end ? name_end + strlen(") ") : "", ' ');
}

/* getpwuid needs shared libraries, which a static program cannot load. */
const char *holders_user_name(struct arena *arena, uid_t user)
{
    const char *name = arena_printf(arena, "%u", user);
    FILE *file = fopen("/etc/passwd", "re");
    if (!file)
        return name;
    for (const struct passwd *entry; (entry = fgetpwent(file));) {
        if (entry->pw_uid == user) {
            name = arena_strdup(arena, entry->pw_name);
            break;
        }
    }
    fclose(file);
    return name;
}

bool holders_describe(struct arena *arena, int pid, const char *device, struct holder *holder)
{
    struct stat process;
    struct timespec now;
    if (stat(arena_printf(arena, "/proc/%d", pid), &process) < 0 ||
        clock_gettime(CLOCK_BOOTTIME, &now) < 0)
        return false;
    struct strings status = read_status(arena, pid);
    bool is_whole = status.count > START_TIME_AFTER_NAME;
    uint64_t start = is_whole ? strtoull(status.items[START_TIME_AFTER_NAME], NULL, 10) : 0;
    *holder =
        (struct holder){.device = device,
                        .pid = pid,
                        .user = holders_user_name(arena, process.st_uid),
                        .command = secret_mask_words(arena, read_command(arena, pid)),
                        .age_seconds = start ? now.tv_sec - (long)start / sysconf(_SC_CLK_TCK) : 0,
                        .start_ticks = start,
                        .is_stopped = is_whole && text_equal(status.items[0], "T")};
    return true;
}

static void add_process(struct arena *arena, const struct nodes *nodes, int pid,
                        struct holders *holders)
{
    SCOPED_ARENA scratch = {0};
    struct strings files = open_files(&scratch, pid);
    for (size_t i = 0; i < nodes->names.count; i++) {
        struct holder holder;
        if (!strings_contain(files, nodes->real_paths.items[i]) ||
            !holders_describe(arena, pid, nodes->names.items[i], &holder))
            continue;
        holders->items = arena_grow(arena, holders->items, holders->count, sizeof holder);
        holders->items[holders->count++] = holder;
    }
}

static int compare_holders(const void *first, const void *second)
{
    const struct holder *a = first;
    const struct holder *b = second;
    int order = strverscmp(a->device, b->device);
    return order ? order : a->pid - b->pid;
}

struct holders holders_find(struct arena *arena, const char *root)
{
    struct holders holders = {0};
    struct nodes nodes = {0};
    add_nodes(arena, root, "/dev/accel[0-9]*", &nodes);
    add_nodes(arena, root, "/dev/vfio/[0-9]*", &nodes);
    DIR *processes = nodes.names.count ? opendir("/proc") : NULL;
    if (!processes)
        return holders;
    for (struct dirent *entry; (entry = readdir(processes));) {
        int pid;
        if (text_to_int(entry->d_name, 1, INT_MAX, &pid))
            add_process(arena, &nodes, pid, &holders);
    }
    closedir(processes);
    if (holders.count > 0)
        qsort(holders.items, holders.count, sizeof *holders.items, compare_holders);
    return holders;
}

void holders_append_json(struct buf *out, struct holders holders)
{
    json_open(out, "holders", '[');
    for (size_t i = 0; i < holders.count; i++) {
        const struct holder *holder = &holders.items[i];
        json_open(out, NULL, '{');
        json_put_text(out, "device", holder->device);
        json_put_int(out, "pid", holder->pid);
        json_put_text(out, "user", holder->user);
        json_put_strings(out, "command", holder->command);
        json_put_int(out, "age_seconds", holder->age_seconds);
        buf_putc(out, '}');
    }
    buf_putc(out, ']');
}
