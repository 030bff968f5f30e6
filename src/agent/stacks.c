/* Collects the Python stacks of a task's processes. */
#include "agent/lookout.h"

#include "base/file.h"
#include "io/proc.h"

#include <signal.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_FILE = 16 << 20, MAX_SOURCE_SHOWN = 160 };

struct stack_request {
    struct stack_request *next;
    pid_t pid;
    const char *path; /* or NULL */
    size_t size;      /* of that file, before the signal */
};

struct stack_request *stacks_request(struct arena *arena, pid_t task)
{
    struct stack_request *first = NULL;
    struct numbers tree = proc_tree(arena, task);
    if (tree.count == 0)
        numbers_push(arena, &tree, task);
    for (size_t i = tree.count; i-- > 0;) {
        struct stat file = {0};
        const char *path = proc_find_open_file(arena, tree.at[i], "/slicerun-stacks-");
        /* The signal is ignored by default, should the id have passed to another process. */
        if (path && stat(path, &file) == 0 && !proc_is_stopped(tree.at[i]))
            kill(tree.at[i], SIGURG);
        if (path || i == 0) {
            struct stack_request *request = arena_array(arena, 1, sizeof *request);
            *request = (struct stack_request){first, tree.at[i], path, (size_t)file.st_size};
            first = request;
        }
    }
    return first;
}

static const char *read_source(struct arena *arena, pid_t pid, const struct stack_frame *frame)
{
    SCOPED_BUF text = {0};
    struct error ignored;
    const char *path = *frame->file == '/'
                           ? frame->file
                           : arena_printf(arena, "/proc/%d/cwd/%s", pid, frame->file);
    if (!file_is_regular(path) || file_read(path, MAX_FILE, &text, &ignored) < 0)
        return NULL;
    const char *line = buf_text(&text);
    for (int number = 1; line && number < frame->line; number++) {
        line = strchr(line, '\n');
        line = line ? line + 1 : NULL;
    }
    if (!line)
        return NULL;
    line += strspn(line, " \t");
    size_t size = strcspn(line, "\r\n\x1b");
    return arena_strndup(arena, line, size < MAX_SOURCE_SHOWN ? size : MAX_SOURCE_SHOWN);
}

struct stacks stacks_collect(struct arena *arena, const struct stack_request *request)
{
    struct stacks stacks = {0};
    for (; request; request = request->next) {
        SCOPED_BUF text = {0};
        struct error ignored;
        if (request->path)
            file_read(request->path, MAX_FILE, &text, &ignored);
        const char *copy = arena_copy_buf(arena, &text);
        struct stack process = {
            .rank = NO_RANK, .pid = request->pid, .is_stopped = proc_is_stopped(request->pid)};
        stacks_parse(arena, copy, strnlen(copy, request->size), process, &stacks);
    }
    stacks_keep_ranks(&stacks);
    for (size_t i = 0; i < stacks.count; i++) {
        for (size_t depth = 0; depth < stacks.items[i].depth; depth++) {
            struct stack_frame *frame = &stacks.items[i].frames[depth];
            if (depth == 0 || !stack_frame_library(frame))
                frame->source = read_source(arena, stacks.items[i].pid, frame);
        }
    }
    return stacks;
}
