#include "sync/spared.h"

#include "base/env.h"
#include "base/file.h"
#include "base/text.h"
#include "hosts/route/route.h"
#include "io/runtime.h"
#include "records/record.h"
#include "sync/tree.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_MOUNT_TABLE = 256 << 20, MOUNT_POINT_FIELD = 4 };

/* The kernel writes a space as \040. */
static const char *unescape(struct arena *arena, const char *text)
{
    char *plain = arena_strdup(arena, text);
    char *end = plain;
    for (; *text; text++) {
        if (*text == '\\' && strspn(text + 1, "01234567") >= 3) {
            *end++ = (char)((text[1] - '0') << 6 | (text[2] - '0') << 3 | (text[3] - '0'));
            text += 3;
        } else {
            *end++ = *text;
        }
    }
    *end = '\0';
    return plain;
}

/* A bind mount may have the device number of its surroundings, so only this table shows it. */
static int find_mounts(struct arena *arena, struct spared *spared, struct error *err)
{
    SCOPED_BUF table = {0};
    if (file_read("/proc/self/mountinfo", MAX_MOUNT_TABLE, &table, err) < 0)
        return -1;
    for (char *rest = arena_copy_buf(arena, &table), *line; (line = strsep(&rest, "\n"));) {
        const char *field = NULL;
        for (int i = 0; i <= MOUNT_POINT_FIELD; i++)
            field = strsep(&line, " ");
        const char *inside = field ? text_after(unescape(arena, field), spared->here) : NULL;
        if (!text_is_empty(inside))
            strings_push(arena, &spared->mounts, inside);
    }
    tree_sort(spared->mounts);
    return 0;
}

void spared_add(struct arena *arena, struct strings *paths, const char *path)
{
    char real[PATH_MAX];
    if (!path || strings_contain(*paths, path))
        return;
    strings_push(arena, paths, arena_strdup(arena, path));
    if (realpath(path, real) && !strings_contain(*paths, real))
        strings_push(arena, paths, arena_strdup(arena, real));
}

int spared_find(struct arena *arena, struct spared *spared, struct error *err)
{
    char here[PATH_MAX];
    struct stat info;
    if (!getcwd(here, sizeof here) || stat(".", &info) < 0)
        return error_errno(err, "cannot find the destination");
    *spared = (struct spared){.here = arena_printf(arena, "%s/", here[1] ? here : ""),
                              .device = info.st_dev};
    struct env env = env_from_strings(arena, environ);
    const char *home = env_get(env, "HOME");
    struct strings *own = &spared->own;
    spared_add(arena, own, home ? arena_printf(arena, "%s" COPIES_FOLDER, home) : NULL);
    spared_add(arena, own, env_xdg_path(arena, env, "XDG_CACHE_HOME", ".cache", "slicerun"));
    spared_add(arena, own, env_xdg_path(arena, env, "XDG_STATE_HOME", ".local/state", "slicerun"));
    spared_add(arena, own, runtime_path(arena, ""));
    return find_mounts(arena, spared, err);
}

bool spared_is_mount(const struct spared *spared, const char *path)
{
    return tree_has(spared->mounts, path);
}

/* Jobs may have had a --log_dir, or variables that this session has not. */
static bool has_own_name(const char *absolute)
{
    struct strings patterns = STRINGS("*/slicerun/compiled-[0-9]", "*/slicerun-logs-[0-9]*");
    for (size_t i = 0; i < patterns.count; i++) {
        if (fnmatch(patterns.items[i], absolute, 0) == 0)
            return true;
    }
    return record_is_id(strrchr(absolute, '/') + 1);
}

bool spared_is_own(const struct spared *spared, const char *path)
{
    SCOPED_ARENA arena = {0};
    const char *absolute = arena_printf(&arena, "%s%s", spared->here, path);
    for (size_t i = 0; i < spared->own.count; i++) {
        const char *rest = text_after(spared->own.items[i], absolute);
        if (rest && (!*rest || (*rest == '/' && tree_read_link(&arena, path))))
            return true;
    }
    return has_own_name(absolute);
}

bool spared_is_within_own(const struct spared *spared, const char *absolute)
{
    for (size_t i = 0; i < spared->own.count; i++) {
        const char *rest = text_after(absolute, spared->own.items[i]);
        if (rest && *rest == '/')
            return true;
    }
    return false;
}
