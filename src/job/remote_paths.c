#include "job/remote_paths.h"

#include "base/text.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *below(const char *folder, const char *path)
{
    const char *rest = folder ? text_after(path, folder) : NULL;
    return rest && (*rest == '/' || !*rest) ? rest : NULL;
}

const char *remote_path_in_home(const struct invocation *call, const char *path)
{
    char resolved[PATH_MAX];
    const char *home = env_get(call->env, "HOME");
    const char *rest = below(home, path);
    if (!rest && home)
        rest = below(realpath(home, resolved), path);
    return rest ? arena_printf(call->arena, "~%s", rest) : NULL;
}

struct strings remote_folders(const struct invocation *call, bool is_remote)
{
    struct arena *arena = call->arena;
    struct strings folders = {0};
    char here[PATH_MAX];
    bool knows_here = getcwd(here, sizeof here);
    const char *named = call->options.workdir;
    if (named) {
        /* An agent that is asked again has already left the folder that it started in. */
        if (*named != '/' && *named != '~' && (is_remote || knows_here))
            named = arena_printf(arena, "%s/%s", is_remote ? "~" : here, named);
        strings_push(arena, &folders, named);
        return folders;
    }
    if (knows_here) {
        const char *in_home = remote_path_in_home(call, here);
        if (in_home)
            strings_push(arena, &folders, in_home);
        strings_push(arena, &folders, arena_strdup(arena, here));
        if (!in_home)
            strings_push(arena, &folders, arena_printf(arena, "~/%s", basename(here)));
    }
    strings_push(arena, &folders, "~");
    return folders;
}
