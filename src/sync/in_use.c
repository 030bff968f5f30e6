/* Learns from /proc what running jobs use. A job's processes are an agent and all below it. */
#include "sync/spared.h"

#include "base/file.h"
#include "base/text.h"
#include "survey/survey.h"
#include "sync/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { MAX_PROC_FILE = 64 << 20, MAX_ANCESTORS = 256, PARENT_FIELD = 1, START_FIELD = 19 };

enum { EARLIEST_START = 1 };

struct process {
    bool is_agent;
    const char *parent;
    double start; /* seconds since boot */
};

static double seconds_of(struct timespec time)
{
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return seconds_of(time);
}

/* The pieces of a process's file; none if it has ended or is another user's. */
static struct strings read_pieces(struct arena *arena, const char *pid, const char *name,
                                  char separator)
{
    struct strings pieces = {0};
    SCOPED_BUF text = {0};
    SCOPED_FD fd = open(arena_printf(arena, "/proc/%s/%s", pid, name), O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fd_read_all(fd, MAX_PROC_FILE, &text) < 0)
        return pieces;
    for (size_t at = 0; at < text.size;) {
        const char *end = memchr(text.data + at, separator, text.size - at);
        size_t size = end ? (size_t)(end - text.data) - at : text.size - at;
        strings_push(arena, &pieces, arena_strndup(arena, text.data + at, size));
        at += size + 1;
    }
    return pieces;
}

static bool read_process(struct arena *arena, const char *pid, struct process *process)
{
    struct strings whole = read_pieces(arena, pid, "stat", '\0');
    const char *name_end = whole.count ? strrchr(whole.items[0], ')') : NULL;
    struct strings fields = strings_split(arena, name_end ? name_end + 2 : "", ' ');
    if (!name_end || fields.count <= START_FIELD)
        return false;
    *process = (struct process){.is_agent = strstr(whole.items[0], " (slicerun-agent) ") != NULL,
                                .parent = fields.items[PARENT_FIELD],
                                .start = strtod(fields.items[START_FIELD], NULL) /
                                         (double)sysconf(_SC_CLK_TCK)};
    return true;
}

/* Returns how far below an agent the process is, or -1. Gives the start of that agent. */
static int depth_in_job(struct arena *arena, const char *pid, double *start)
{
    struct process process;
    for (int depth = 0; depth < MAX_ANCESTORS && read_process(arena, pid, &process); depth++) {
        if (process.is_agent) {
            *start = now(CLOCK_REALTIME) - now(CLOCK_BOOTTIME) + process.start;
            return depth;
        }
        pid = process.parent;
    }
    return -1;
}

static void add(struct arena *arena, struct spared *spared, const char *path)
{
    if (path && *path == '/' && !spared_is_within_own(spared, path) &&
        !strings_contain(spared->used, path))
        strings_push(arena, &spared->used, arena_strdup(arena, path));
}

/* Any process's open files count, such as the one that a launcher's output goes to. */
static void add_open_files(struct arena *arena, struct spared *spared, const char *pid, bool is_job)
{
    SCOPED_ARENA scratch = {0};
    struct strings numbers = {0};
    struct error ignored;
    tree_list(&scratch, arena_printf(&scratch, "/proc/%s/fd/", pid), &numbers, &ignored);
    for (size_t i = 0; i < numbers.count; i++) {
        const char *path = tree_read_link(
            &scratch, arena_printf(&scratch, "/proc/%s/fd/%s", pid, numbers.items[i]));
        if (path && (is_job || (text_after(path, spared->here) && file_is_regular(path))))
            add(arena, spared, path);
    }
}

static void add_if_here(struct arena *arena, struct spared *spared, const char *path)
{
    const char *inside = text_after(path, spared->here);
    if (text_is_empty(inside) || strings_contain(spared->named, path))
        return;
    strings_push(arena, &spared->named, arena_strdup(arena, path));
    spared_add(arena, &spared->used, path);
}

/* A script, `--data=shards` or `PYTHONPATH=lib:vendor` is in use though nothing has it open. */
static void add_named(struct arena *arena, struct spared *spared, struct strings words,
                      const char *folder)
{
    SCOPED_ARENA scratch = {0};
    for (size_t i = 0; i < words.count; i++) {
        const char *equals = strchr(words.items[i], '=');
        const char *value = equals ? equals + 1 : words.items[i];
        bool is_list = equals && strstr(words.items[i], "PATH=") != NULL;
        struct strings names = is_list ? strings_split(&scratch, value, ':') : STRINGS(value);
        for (size_t n = 0; n < names.count; n++) {
            const char *name = survey_expand_home(&scratch, names.items[n]);
            name += text_after(name, "./") ? 2 : 0;
            const char *path = *name == '/' ? name : arena_printf(&scratch, "%s/%s", folder, name);
            char real[PATH_MAX];
            add_if_here(arena, spared, path);
            if (realpath(path, real))
                add_if_here(arena, spared, real);
        }
    }
}

static bool has_restarted(struct strings variables)
{
    for (size_t i = 0; i < variables.count; i++) {
        const char *count = text_after(variables.items[i], "TORCHELASTIC_RESTART_COUNT=");
        if (count)
            return !text_equal(count, "0");
    }
    return false;
}

/* A job under sudo hides its folder, which may well be this one. */
static const char *find_folder(struct arena *arena, const struct spared *spared, const char *pid)
{
    struct stat info;
    const char *path = arena_printf(arena, "/proc/%s/cwd", pid);
    const char *folder = tree_read_link(arena, path);
    if (folder || errno != EACCES || geteuid() == 0 || lstat(path, &info) < 0 || info.st_uid != 0)
        return folder;
    return arena_strndup(arena, spared->here, strlen(spared->here) - 1);
}

static void add_process(struct arena *arena, struct spared *spared, const char *pid)
{
    SCOPED_ARENA scratch = {0};
    double start = 0;
    int depth = depth_in_job(&scratch, pid, &start);
    add_open_files(arena, spared, pid, depth > 0);
    if (depth < 0)
        return;
    /* An agent stays in its job's folder between two attempts. */
    const char *folder = find_folder(&scratch, spared, pid);
    add(arena, spared, folder);
    if (depth > 0) {
        struct strings maps = read_pieces(&scratch, pid, "maps", '\n');
        for (size_t i = 0; i < maps.count; i++)
            add(arena, spared, strchr(maps.items[i], '/'));
        struct strings words = read_pieces(&scratch, pid, "environ", '\0');
        if (has_restarted(words)) /* with new agents, so nothing here knows how old the job is */
            start = EARLIEST_START;
        strings_extend(&scratch, &words, read_pieces(&scratch, pid, "cmdline", '\0'));
        add_named(arena, spared, words, folder ? folder : "");
    }
    if (folder && text_after(arena_printf(&scratch, "%s/", folder), spared->here) &&
        (spared->job_start <= 0 || start < spared->job_start))
        spared->job_start = start;
}

void spared_find_used(struct arena *arena, struct spared *spared)
{
    struct strings names = {0};
    struct error ignored;
    tree_list(arena, "/proc/", &names, &ignored);
    for (size_t i = 0; i < names.count; i++) {
        if (!names.items[i][strspn(names.items[i], "0123456789")])
            add_process(arena, spared, names.items[i]);
    }
}

static bool holds_used(const struct spared *spared, const char *absolute)
{
    for (size_t i = 0; i < spared->used.count; i++) {
        const char *rest = text_after(spared->used.items[i], absolute);
        if (rest && (!*rest || *rest == '/'))
            return true;
    }
    return false;
}

static bool is_in_named(const struct spared *spared, const char *absolute)
{
    for (size_t i = 0; i < spared->named.count; i++) {
        const char *rest = text_after(absolute, spared->named.items[i]);
        if (rest && *rest == '/')
            return true;
    }
    return false;
}

bool spared_is_used(const struct spared *spared, const char *path, const struct stat *info)
{
    SCOPED_BUF absolute = {0};
    buf_printf(&absolute, "%s%s", spared->here, path);
    if (holds_used(spared, buf_text(&absolute)) || is_in_named(spared, buf_text(&absolute)))
        return true;
    if (spared->job_start <= 0)
        return false;
    /* A checkpoint is closed as soon as it is written. */
    char target[PATH_MAX];
    return seconds_of(info->st_ctim) >= spared->job_start ||
           (S_ISLNK(info->st_mode) && realpath(path, target) && holds_used(spared, target));
}
