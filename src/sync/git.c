#include "sync/git.h"

#include "base/file.h"
#include "base/text.h"
#include "io/process.h"
#include "sync/tree.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_GIT_DATA = 1 << 30 };

/* Through a file, since process_capture would cut a long list short. */
static bool run_git(struct arena *arena, const char *folder, struct strings words, struct buf *out)
{
    SCOPED_FD output = fd_from_bytes(out);
    struct spawn spawn = {
        .folder = *folder ? folder : NULL, .fds = (int[]){-1, output}, .fd_count = 2};
    strings_push(arena, &spawn.argv, "git");
    strings_extend(arena, &spawn.argv, words);
    /* A git hook that runs us sets these, for a repository that may be another. */
    env_set(arena, &spawn.edits, "GIT_DIR", NULL);
    env_set(arena, &spawn.edits, "GIT_WORK_TREE", NULL);
    env_set(arena, &spawn.edits, "GIT_INDEX_FILE", NULL);
    struct error ignored;
    pid_t pid = output < 0 ? -1 : process_spawn(&spawn, &ignored);
    return pid > 0 && process_wait(pid) == 0 && lseek(output, 0, SEEK_SET) == 0 &&
           fd_read_all(output, MAX_GIT_DATA, out) == 0;
}

bool git_list(struct arena *arena, const char *folder, struct strings *paths)
{
    SCOPED_BUF out = {0};
    if (!run_git(arena, folder,
                 STRINGS("ls-files", "-z", "--cached", "--others", "--exclude-standard"), &out))
        return false;
    for (size_t at = 0; at < out.size; at += strlen(out.data + at) + 1) {
        const char *path = arena_printf(arena, "%s%s", folder, out.data + at);
        struct stat info;
        if (lstat(path, &info) < 0 || !S_ISDIR(info.st_mode)) {
            strings_push(arena, paths, path);
            continue;
        }
        const char *inner = text_ends_with(path, "/") ? path : arena_printf(arena, "%s/", path);
        if (!text_equal(out.data + at, "./") && tree_is_repository(inner) &&
            !git_list(arena, inner, paths))
            return false;
    }
    return true;
}

/* Follows a file that holds `label` and then a path from `folder`. NULL if there is none such. */
static const char *follow(struct arena *arena, const char *folder, const char *name,
                          const char *label)
{
    SCOPED_BUF text = {0};
    struct error ignored;
    file_read(arena_printf(arena, "%s%s", folder, name), PATH_MAX, &text, &ignored);
    const char *path = text_after(text_trim(arena_copy_buf(arena, &text)), label);
    return text_is_empty(path) ? NULL
                               : arena_printf(arena, "%s%s/", *path == '/' ? "" : folder, path);
}

/* In a submodule or a linked work tree, .git is a file that names the real one. */
static const char *git_folder(struct arena *arena, const char *root)
{
    const char *named = follow(arena, root, ".git", "gitdir: ");
    return named ? named : arena_printf(arena, "%s.git/", root);
}

static const char *global_excludes(struct arena *arena, const char *root)
{
    SCOPED_BUF named = {0};
    if (run_git(arena, root, STRINGS("config", "-z", "--path", "core.excludesFile"), &named))
        return arena_printf(arena, "%s%s", *buf_text(&named) == '/' ? "" : root, buf_text(&named));
    const char *path = env_xdg_path(arena, env_from_strings(arena, environ), "XDG_CONFIG_HOME",
                                    ".config", "git/ignore");
    return path ? path : "";
}

void git_read_excludes(struct arena *arena, const char *root, const char *base,
                       struct ignore *ignore)
{
    const char *own = git_folder(arena, root);
    const char *common = follow(arena, own, "commondir", "");
    ignore_read(arena, ignore, base, global_excludes(arena, root));
    ignore_read(arena, ignore, base, arena_printf(arena, "%sinfo/exclude", common ? common : own));
}
