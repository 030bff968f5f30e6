/* Checks --trace-file before the job starts, since the file is written only when it has ended. */
#include "cli/describe/describe.h"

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
    return error_mark(err, ERROR_USAGE);
}

int describe_trace_file(struct description *d, struct error *err)
{
    struct job_spec *spec = d->spec;
    if (!spec->trace_file)
        return 0;
    if (check(d->arena, spec->trace_file, err) < 0)
        return -1;
    spec->trace = spec->writes_timeline = true;
    char here[PATH_MAX];
    if (*spec->trace_file != '/' && getcwd(here, sizeof here))
        spec->trace_file = arena_printf(d->arena, "%s/%s", here, spec->trace_file);
    return 0;
}
