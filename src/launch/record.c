#include "launch/record.h"

#include "base/file.h"

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

const char *record_default_parent(struct arena *arena, struct env env)
{
    const char *state = env_get(env, "XDG_STATE_HOME");
    const char *home = env_get(env, "HOME");
    if (state && *state == '/')
        return arena_printf(arena, "%s/slicerun/jobs", state);
    return home ? arena_printf(arena, "%s/.local/state/slicerun/jobs", home) : NULL;
}

static const char *new_id(struct arena *arena)
{
    char stamp[32];
    struct tm now;
    strftime(stamp, sizeof stamp, "%Y%m%d-%H%M%S", gmtime_r(&(time_t){time(NULL)}, &now));
    uint16_t suffix;
    if (getrandom(&suffix, sizeof suffix, 0) < 0)
        suffix = (uint16_t)getpid();
    return arena_printf(arena, "%s-%04x", stamp, suffix);
}

static int create_in(struct arena *arena, const char *parent, struct record *record,
                     struct error *err)
{
    if (folder_create(parent, err) < 0)
        return -1;
    int result;
    do {
        record->id = new_id(arena);
        record->folder = arena_printf(arena, "%s/%s", parent, record->id);
        result = mkdir(record->folder, 0700);
    } while (result < 0 && errno == EEXIST);
    return result < 0 ? error_errno(err, "cannot create a folder in %s", parent) : 0;
}

int record_create(struct arena *arena, const char *parent, struct env env, struct record *record,
                  struct error *err)
{
    if (parent) {
        if (create_in(arena, parent, record, err) == 0)
            return 0;
        err->is_usage = true;
        return error_hint(err, "choose another --log_dir");
    }
    parent = record_default_parent(arena, env);
    if (parent && create_in(arena, parent, record, err) == 0)
        return 0;
    /* Containers often have no home that can be written to. */
    const char *temporary = env_get(env, "TMPDIR");
    parent =
        mkdtemp(arena_printf(arena, "%s/slicerun-logs-XXXXXX", temporary ? temporary : "/tmp"));
    if (parent)
        return create_in(arena, parent, record, err);
    error_errno(err, "cannot create a folder for the logs");
    return error_hint(err, "name one with --log_dir");
}
