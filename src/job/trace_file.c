#include "job/trace_file.h"

#include "base/file.h"
#include "base/text.h"
#include "supervisor/timeline.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <unistd.h>

/* With the flag's value forgotten, the file that is named is the user's script. */
static bool holds_something_else(const char *path)
{
    char start[sizeof TIMELINE_START] = "";
    SCOPED_FD fd = file_is_regular(path) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    return fd >= 0 && read(fd, start, sizeof start - 1) > 0 && !text_equal(start, TIMELINE_START);
}

static int check(struct arena *arena, const char *path, struct error *err)
{
    if (!*path || file_is_folder(path) || text_ends_with(path, "/"))
        return error_usage(err, "--trace-file takes the name of a file, not '%s'", path);
    if (holds_something_else(path)) {
        error_usage(err, "--trace-file would replace %s, which is not a timeline", path);
        return error_hint(err, "name a new file, as in --trace-file trace.json");
    }
    const char *folder = arena_printf(arena, "%s/", dirname(arena_strdup(arena, path)));
    if (access(access(path, F_OK) == 0 ? path : folder, W_OK) == 0)
        return 0;
    error_errno(err, "--trace-file cannot write %s", path);
    err->is_usage = true;
    return -1;
}

const char *trace_file_check(struct arena *arena, const char *path, struct error *err)
{
    char here[PATH_MAX];
    if (check(arena, path, err) < 0)
        return NULL;
    return *path != '/' && getcwd(here, sizeof here) ? arena_printf(arena, "%s/%s", here, path)
                                                     : path;
}
