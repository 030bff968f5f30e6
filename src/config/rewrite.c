#include "config/rewrite.h"

#include "base/text.h"
#include "config/emit.h"
#include "config/node.h"

#include <string.h>

/* A place in the old text, which moves only forward. */
struct cursor {
    const char *at;
    int line;
    int column;
};

/* Copies what it passes to `out`, unless that is NULL. */
static void advance(struct cursor *cursor, int line, int column, struct buf *out)
{
    while (*cursor->at &&
           (cursor->line < line || (cursor->line == line && cursor->column < column))) {
        size_t size = text_utf8_length(cursor->at, strnlen(cursor->at, 4));
        size += size == 0;
        if (out)
            buf_append(out, cursor->at, size);
        cursor->column = *cursor->at == '\n' ? 0 : cursor->column + 1;
        cursor->line += *cursor->at == '\n';
        cursor->at += size;
    }
}

/* Moves to the start of `line`, and keeps only the comments and blank lines on the way. A stray
 * `---` is left out, since Accelerate refuses it. */
static void keep_comments(struct cursor *cursor, int line, struct buf *out)
{
    while (*cursor->at && cursor->line < line) {
        bool is_kept = strchr("#\r\n", cursor->at[strspn(cursor->at, " ")]);
        advance(cursor, cursor->line + 1, 0, is_kept ? out : NULL);
    }
    if (out->size > 0 && out->data[out->size - 1] != '\n')
        buf_putc(out, '\n');
}

static void append_entry(struct buf *out, const struct node *key)
{
    struct node pair[] = {key[0], key[1]};
    emit_yaml(out, &(struct node){.kind = NODE_MAP, .children = pair, .count = 2});
}

static bool entries_equal(const struct node *key, const struct node *other)
{
    return node_equal(key, other) && node_equal(key + 1, other + 1);
}

/* `new_key` is NULL if the entry is gone. Returns false if a comment may have gone with it. */
static bool splice_entry(struct cursor *cursor, const struct node *key, const struct node *new_key,
                         struct buf *out)
{
    const struct node *value = key + 1;
    bool is_same = new_key && entries_equal(key, new_key);
    const char *start = cursor->at;
    advance(cursor, value->end_line, value->end_column, is_same ? out : NULL);
    if (is_same)
        return true;
    if (new_key)
        append_entry(out, new_key);
    /* The rest of the old line ends the new one, with its comment if it has one. */
    if (new_key && cursor->column > 0 && !out->failed)
        buf_truncate(out, out->size - 1);
    bool had_comment = memchr(start, '#', (size_t)(cursor->at - start));
    if (!new_key && cursor->column > 0 && cursor->at[strspn(cursor->at, " ")] != '#')
        advance(cursor, cursor->line + 1, 0, NULL);
    return !had_comment;
}

/* Edits the old text key by key, which suits a file of `key: value` lines. */
static bool splice(const struct config *old, const struct node *edited, struct buf *out)
{
    const char *after_mark = text_after(old->text, "\xEF\xBB\xBF");
    struct cursor cursor = {.at = after_mark ? after_mark : old->text, .line = 1};
    bool keeps_comments = true;
    for (size_t i = 0; i < old->root.count; i += 2) {
        const struct node *key = &old->root.children[i];
        keep_comments(&cursor, key->line, out);
        keeps_comments &= splice_entry(&cursor, key, node_find(edited, key->text), out);
    }
    keep_comments(&cursor, INT32_MAX, out);
    for (size_t i = 0; i < edited->count; i += 2) {
        if (!node_find(&old->root, edited->children[i].text))
            append_entry(out, &edited->children[i]);
    }
    return keeps_comments;
}

/* The keys may be in any order. */
static bool reads_back(const struct buf *text, const struct node *wanted)
{
    SCOPED_ARENA arena = {0};
    struct node found;
    struct error ignored;
    if (tree_parse(&arena, "", buf_text(text), text->size, &found, &ignored) < 0)
        return false;
    for (size_t i = 0; i < wanted->count; i += 2) {
        const struct node *key = node_find(&found, wanted->children[i].text);
        if (!key || !entries_equal(key, &wanted->children[i]))
            return false;
    }
    return found.count == wanted->count;
}

bool rewrite_render(const struct config *old, const struct node *edited, struct buf *out)
{
    bool is_json = text_ends_with(old->path, ".json");
    /* Accelerate reads neither UTF-16 nor every tab that libyaml allows. */
    if (!is_json && old->text && strcspn(old->text, "\t") == old->size) {
        bool keeps_comments = splice(old, edited, out);
        if (reads_back(out, edited))
            return keeps_comments;
        buf_truncate(out, 0);
    }
    (is_json ? emit_json : emit_yaml)(out, edited);
    return !old->text || !memchr(old->text, '#', old->size);
}

static const char *describe(struct arena *arena, const struct node *value)
{
    if (value->kind == NODE_SCALAR)
        return arena_printf(arena, value->is_plain ? "%.60s" : "'%.60s'", value->text);
    return value->kind == NODE_NULL ? "null" : value->kind == NODE_LIST ? "a list" : "a section";
}

static const char *describe_change(struct arena *arena, const struct node *key,
                                   const struct node *new_key)
{
    if (!new_key)
        return arena_printf(arena, "removed %s, which was %s", key->text, describe(arena, key + 1));
    if (!key)
        return arena_printf(arena, "added %s: %s", new_key->text, describe(arena, new_key + 1));
    if (node_equal(key + 1, new_key + 1))
        return arena_printf(arena, "renamed %s to %s", key->text, new_key->text);
    /* The items of a list are not shown, since they may be secret. */
    if (!new_key[1].text)
        return arena_printf(arena, "rewrote %s as Accelerate expects it", new_key->text);
    return arena_printf(arena, "changed %s from %s to %s", new_key->text, describe(arena, key + 1),
                        describe(arena, new_key + 1));
}

struct strings rewrite_changes(struct arena *arena, const struct node *old,
                               const struct node *edited)
{
    struct strings changes = {0};
    for (size_t i = 0; i < old->count; i += 2) {
        const struct node *key = &old->children[i];
        const struct node *new_key = node_find(edited, key->text);
        if (!new_key || !entries_equal(key, new_key))
            strings_push(arena, &changes, describe_change(arena, key, new_key));
    }
    for (size_t i = 0; i < edited->count; i += 2) {
        if (!node_find(old, edited->children[i].text))
            strings_push(arena, &changes, describe_change(arena, NULL, &edited->children[i]));
    }
    return changes;
}
