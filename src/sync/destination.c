/* Chooses the folder that a host's files go to. */
#include "sync/receive.h"

#include "base/file.h"
#include "base/text.h"
#include "survey/survey.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool has_witness(struct arena *arena, const struct manifest *manifest, const char *folder)
{
    return manifest->witness &&
           file_is_folder(arena_printf(arena, "%s/%s", folder, manifest->witness));
}

/* The source may be mounted elsewhere here, so each ending of its path is tried. */
static bool overlaps_source(struct arena *arena, const struct manifest *manifest, const char *here)
{
    for (const char *slash = manifest->source; (slash = strchr(slash, '/')); slash++) {
        if (has_witness(arena, manifest, arena_printf(arena, ".%s", slash)))
            return true;
    }
    for (const char *slash = here; (slash = strchr(slash, '/')); slash++) {
        if (has_witness(arena, manifest, arena_strndup(arena, here, (size_t)(slash - here))))
            return true;
    }
    return false;
}

static bool holds_home(const char *here)
{
    char home[PATH_MAX];
    const char *named = getenv("HOME");
    const char *rest = named && realpath(named, home) ? text_after(home, here) : NULL;
    return text_equal(here, "/") || (rest && (*rest == '/' || !*rest));
}

static int check_safety(struct arena *arena, const struct manifest *manifest,
                        struct destination *destination, struct error *err)
{
    char here[PATH_MAX];
    if (!getcwd(here, sizeof here))
        return error_errno(err, "cannot find %s", destination->name);
    destination->is_source = has_witness(arena, manifest, ".");
    if (destination->is_source)
        return 0;
    if (overlaps_source(arena, manifest, here))
        error_set(err, "%s overlaps the folder that is being sent", destination->name);
    else if (manifest->deletes && holds_home(here))
        error_set(err, "--delete is refused in %s, which holds the home folder", destination->name);
    else
        return 0;
    return error_hint(err, "name a folder of the job's own with --workdir");
}

int destination_enter(struct arena *arena, const struct manifest *manifest,
                      struct destination *destination, struct error *err)
{
    *destination = (struct destination){0};
    for (size_t i = 0; i < manifest->folders.count && !destination->exists; i++) {
        destination->name = manifest->folders.items[i];
        destination->exists = chdir(survey_expand_home(arena, destination->name)) == 0;
    }
    if (!destination->exists) {
        destination->name = manifest->new_folder;
        const char *path = survey_expand_home(arena, destination->name);
        if (manifest->is_dry_run)
            return 0;
        if (folder_create(path, err) < 0)
            return -1;
        if (chdir(path) < 0)
            return error_errno(err, "cannot enter %s", destination->name);
        destination->exists = true;
    }
    return check_safety(arena, manifest, destination, err);
}
