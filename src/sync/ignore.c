#include "sync/ignore.h"

#include "base/file.h"
#include "base/text.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_IGNORE_FILE = 16 << 20 };

struct rule {
    struct strings parts; /* between the slashes */
    bool is_anchored;
    bool is_negated;
    bool needs_folder;
};

struct ignore_file {
    const char *base;
    const char *text;
    struct rule *rules;
    size_t count;
};

static size_t trimmed_size(const char *line, size_t size)
{
    size -= size > 0 && line[size - 1] == '\r';
    size_t kept = 0;
    for (size_t i = 0; i < size; i++) {
        if (line[i] == ' ')
            continue;
        i += line[i] == '\\' && i + 1 < size;
        kept = i + 1;
    }
    return kept;
}

static bool is_any_depth(const char *part)
{
    return text_after(part, "**") && !part[strspn(part, "*")];
}

static struct rule parse_rule(struct arena *arena, char *line)
{
    struct rule rule = {.is_negated = *line == '!', .needs_folder = text_ends_with(line, "/")};
    if (rule.needs_folder)
        line[strlen(line) - 1] = '\0';
    line += rule.is_negated;
    rule.is_anchored = strchr(line, '/');
    line += *line == '/';
    while (line) {
        const char *part = strsep(&line, "/");
        /* At the end, two stars mean all that is inside, and not the folder itself. */
        if (!line && rule.is_anchored && is_any_depth(part))
            strings_push(arena, &rule.parts, "*");
        strings_push(arena, &rule.parts, part);
    }
    return rule;
}

void ignore_add(struct arena *arena, struct ignore *ignore, const char *base, const char *text)
{
    struct ignore_file file = {.base = arena_strdup(arena, base),
                               .text = arena_strdup(arena, text)};
    const char *unmarked = text_after(text, "\xef\xbb\xbf");
    for (const char *line = unmarked ? unmarked : text; *line;) {
        size_t size = strcspn(line, "\n");
        size_t kept = trimmed_size(line, size);
        if (kept > 0 && *line != '#') {
            file.rules = arena_grow(arena, file.rules, file.count, sizeof *file.rules);
            file.rules[file.count++] = parse_rule(arena, arena_strndup(arena, line, kept));
        }
        line += size + (line[size] == '\n');
    }
    ignore_extend(arena, ignore, &(struct ignore){.files = &file, .count = 1});
}

void ignore_extend(struct arena *arena, struct ignore *ignore, const struct ignore *more)
{
    for (size_t i = 0; i < more->count; i++) {
        ignore->files = arena_grow(arena, ignore->files, ignore->count, sizeof *ignore->files);
        ignore->files[ignore->count++] = more->files[i];
    }
}

void ignore_read(struct arena *arena, struct ignore *ignore, const char *base, const char *path)
{
    SCOPED_BUF text = {0};
    struct error ignored;
    if (file_is_regular(path) && file_read(path, MAX_IGNORE_FILE, &text, &ignored) == 0)
        ignore_add(arena, ignore, base, buf_text(&text));
}

void ignore_enter(struct arena *arena, struct ignore *ignore, const char *folder)
{
    const char *path = arena_printf(arena, "%s" IGNORE_FILE, folder);
    struct stat info;
    if (lstat(path, &info) == 0 && S_ISREG(info.st_mode))
        ignore_read(arena, ignore, arena_printf(arena, "%s%s", ignore->prefix, folder), path);
}

static const char *after_name(const char *path)
{
    const char *end = strchrnul(path, '/');
    return *end ? end + 1 : end;
}

static bool matches_first_name(const char *part, const char *path)
{
    char name[NAME_MAX + 1];
    size_t size = strcspn(path, "/");
    if (size > NAME_MAX)
        return false;
    memcpy(name, path, size);
    name[size] = '\0';
    return fnmatch(part, name, 0) == 0;
}

/* Only the latest pair of stars is ever retried, so no pattern takes exponential time. */
static bool matches_path(struct strings parts, const char *path)
{
    const char *retry_path = NULL;
    size_t retry_part = 0;
    size_t part = 0;
    while (*path) {
        if (part < parts.count && is_any_depth(parts.items[part])) {
            retry_part = ++part;
            retry_path = path;
        } else if (part < parts.count && matches_first_name(parts.items[part], path)) {
            part++;
            path = after_name(path);
        } else if (retry_path) {
            part = retry_part;
            path = retry_path = after_name(retry_path);
        } else {
            return false;
        }
    }
    while (part < parts.count && is_any_depth(parts.items[part]))
        part++;
    return part == parts.count;
}

bool ignore_matches(const struct ignore *ignore, const char *path, bool is_folder)
{
    SCOPED_BUF whole = {0};
    buf_printf(&whole, "%s%s", ignore->prefix, path);
    const char *name = basename(path);
    for (size_t f = ignore->count; f-- > 0;) {
        const struct ignore_file *file = &ignore->files[f];
        const char *rest = text_after(or_abort(whole.data), file->base);
        for (size_t r = rest ? file->count : 0; r-- > 0;) {
            const struct rule *rule = &file->rules[r];
            if ((is_folder || !rule->needs_folder) &&
                matches_path(rule->parts, rule->is_anchored ? rest : name))
                return !rule->is_negated;
        }
    }
    return false;
}

void ignore_put(struct buf *out, const struct ignore *ignore)
{
    wire_put_string(out, ignore->prefix);
    wire_put_u32(out, (uint32_t)ignore->count);
    for (size_t i = 0; i < ignore->count; i++) {
        wire_put_string(out, ignore->files[i].base);
        wire_put_string(out, ignore->files[i].text);
    }
}

struct ignore ignore_take(struct arena *arena, struct frame *frame)
{
    struct ignore ignore = {.prefix = arena_strdup(arena, frame_string(frame))};
    for (size_t left = frame_count(frame, 2 * sizeof(uint32_t)); left > 0; left--) {
        const char *base = frame_string(frame);
        ignore_add(arena, &ignore, base, frame_string(frame));
    }
    return ignore;
}
