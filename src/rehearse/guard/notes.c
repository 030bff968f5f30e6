#include "rehearse/guard/guard.h"

#include "base/escape.h"
#include "base/file.h"
#include "base/text.h"
#include "wire/shadow_files.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_FILE_BYTES = 256 << 20, MAX_NAMED = 6 };

static struct strings read_lines(struct arena *arena, const char *folder, const char *name)
{
    SCOPED_BUF text = {0};
    struct error ignored; /* most are written only when there is something to say */
    file_read(arena_printf(arena, "%s/" GUARD_FOLDER "/%s", folder, name), MAX_FILE_BYTES, &text,
              &ignored);
    return strings_split(arena, text_trim(arena_copy_buf(arena, &text)), '\n');
}

/* A slash comes first, so that a folder is followed at once by all that is in it. */
static int compare_paths(const void *left, const void *right)
{
    const unsigned char *a = *(const unsigned char *const *)left;
    const unsigned char *b = *(const unsigned char *const *)right;
    for (; *a && *a == *b; a++)
        b++;
    return (*a == '/' ? 1 : 2 * *a) - (*b == '/' ? 1 : 2 * *b);
}

static struct strings outermost(struct arena *arena, struct strings paths)
{
    struct strings kept = {0};
    if (paths.count > 0)
        qsort(paths.items, paths.count, sizeof *paths.items, compare_paths);
    for (size_t i = 0; i < paths.count; i++) {
        const char *rest = i ? text_after(paths.items[i], kept.items[kept.count - 1]) : NULL;
        if (!rest || (*rest && *rest != '/'))
            strings_push(arena, &kept, paths.items[i]);
    }
    return kept;
}

static const char *name_some(struct arena *arena, struct strings paths)
{
    char here[PATH_MAX];
    const char *prefix = arena_printf(arena, "%s/", getcwd(here, sizeof here) ? here : ".");
    paths = outermost(arena, paths);
    struct strings names = {0};
    for (size_t i = 0; i < paths.count && i < MAX_NAMED; i++) {
        const char *relative = text_after(paths.items[i], prefix);
        strings_push(arena, &names, escape_controls(arena, relative ? relative : paths.items[i]));
    }
    const char *list = strings_join(arena, names, ", ");
    if (paths.count == names.count)
        return list;
    return arena_printf(arena, "%s and %zu more", list, paths.count - names.count);
}

static bool exists(const char *path)
{
    struct stat info;
    return lstat(path, &info) == 0;
}

/* Libraries' own bookkeeping is of no interest. */
static bool is_output(const char *path)
{
    return !text_ends_with(path, ".lock") && !strstr(path, "huggingface/") &&
           !strstr(path, "/tpu_logs");
}

struct strings guard_notes(struct arena *arena, const char *folder)
{
    struct strings journal = read_lines(arena, folder, GUARD_JOURNAL);
    struct strings written = {0};
    struct strings removed = {0};
    struct strings remote = {0};
    for (size_t i = 0; i < journal.count; i++) {
        char kind = *journal.items[i];
        const char *path = journal.items[i] + (kind ? 1 : 0);
        char twin[PATH_MAX];
        snprintf(twin, sizeof twin, "%s/" GUARD_FOLDER "/" GUARD_SHADOW "%s", folder, path);
        if (kind == JOURNAL_REMOTE)
            strings_push(arena, &remote, path);
        else if (kind == JOURNAL_WRITTEN && is_output(path) && exists(twin))
            strings_push(arena, &written, path);
        else if (kind == JOURNAL_REMOVED && is_output(path) && exists(path) && !exists(twin))
            strings_push(arena, &removed, path);
    }

    struct strings notes = {0};
    const char *writes = "The script wrote no files in these steps.";
    if (written.count > 0) {
        writes = arena_printf(arena, "Writes went to scratch, and your files are unchanged: %s.",
                              name_some(arena, written));
    }
    strings_push(arena, &notes, writes);
    if (removed.count > 0) {
        strings_push(arena, &notes,
                     arena_printf(arena,
                                  "The real job would remove or move these, which were kept: %s.",
                                  name_some(arena, removed)));
    }
    if (remote.count > 0) {
        strings_push(arena, &notes,
                     arena_printf(arena, "Nothing was uploaded to, or removed from: %s.",
                                  name_some(arena, remote)));
    }
    struct strings said = read_lines(arena, folder, GUARD_NOTES);
    for (size_t i = 0; i < said.count; i++) {
        const char *note = escape_controls(arena, said.items[i]);
        if (!strings_contain(notes, note))
            strings_push(arena, &notes, note);
    }
    return notes;
}

int64_t guard_weight_bytes(const char *folder)
{
    SCOPED_ARENA arena = {0};
    struct strings peaks = read_lines(&arena, folder, GUARD_WEIGHTS);
    int64_t most = 0;
    for (size_t i = 0; i < peaks.count; i++) {
        int64_t bytes;
        if (text_to_bytes(peaks.items[i], &bytes) && bytes > most)
            most = bytes;
    }
    return most;
}
