#include "sync/git.h"

#include "base/file.h"
#include "base/text.h"
#include "io/process.h"
#include "sync/tree.h"

#include <endian.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_GIT_DATA = 1 << 30,
    /* From gitformat-index(5), for SHA-1 repositories. */
    INDEX_HEADER_SIZE = 12,
    INDEX_FLAGS_OFFSET = 60,
    INDEX_EXTENDED_BIT = 0x40,
    INDEX_PADDING = 8,
};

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

static uint32_t read_u32(const char *bytes)
{
    uint32_t value;
    memcpy(&value, bytes, sizeof value);
    return be32toh(value);
}

/* Version 4 gives each name as the previous one less some bytes, and then a new ending. */
static size_t read_dropped(const struct buf *index, size_t *at)
{
    size_t dropped = 0;
    while (*at < index->size) {
        unsigned char byte = (unsigned char)index->data[(*at)++];
        dropped += byte & 0x7fU;
        if (byte < 0x80)
            break;
        dropped = (dropped + 1) << 7;
    }
    return dropped;
}

static bool read_name(const struct buf *index, bool is_compressed, size_t *at, struct buf *name)
{
    size_t start = *at;
    if (start + INDEX_FLAGS_OFFSET + 4 > index->size)
        return false;
    const unsigned char *flags = (const unsigned char *)index->data + start + INDEX_FLAGS_OFFSET;
    *at += INDEX_FLAGS_OFFSET + (flags[0] & INDEX_EXTENDED_BIT ? 4U : 2U);
    size_t dropped = is_compressed ? read_dropped(index, at) : name->size;
    if (dropped > name->size)
        return false;
    buf_truncate(name, name->size - dropped);
    buf_puts(name, index->data + *at);
    *at += strlen(index->data + *at) + 1;
    if (!is_compressed)
        *at += (start - *at) % INDEX_PADDING;
    /* The length is also in the flags, which exposes an index of some other layout. */
    return name->size > 0 && name->size == ((flags[0] & 0xfU) << 8 | flags[1]);
}

bool git_read_index(struct arena *arena, const char *root, const char *prefix, const char *folder,
                    struct strings *paths)
{
    const char *path = arena_printf(arena, "%sindex", git_folder(arena, root));
    SCOPED_BUF index = {0};
    SCOPED_BUF name = {0};
    struct error ignored;
    if (!file_is_regular(path))
        return true;
    if (file_read(path, MAX_GIT_DATA, &index, &ignored) < 0 || index.size < INDEX_HEADER_SIZE ||
        !text_after(index.data, "DIRC"))
        return false;
    bool is_compressed = read_u32(index.data + 4) == 4;
    size_t at = INDEX_HEADER_SIZE;
    for (uint32_t left = read_u32(index.data + 8); left > 0; left--) {
        if (!read_name(&index, is_compressed, &at, &name))
            return false;
        const char *rest = text_after(buf_text(&name), prefix);
        if (rest)
            strings_push(arena, paths, arena_printf(arena, "%s%s", folder, rest));
    }
    return true;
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
