#include "sync/summary.h"

#include "base/escape.h"
#include "base/text.h"

#include <stdlib.h>

enum { HUGE_SIZE = 1 << 30, NAMED_FILES = 3 };

static int64_t total_size(const struct sender *sender)
{
    uint64_t size = 0;
    for (size_t i = 0; i < sender->wanted_count; i++)
        size += sender->wanted[i]->size;
    return (int64_t)size;
}

const char *summary_outcome(struct arena *arena, const struct sender *sender)
{
    if (sender->is_source)
        return arena_printf(arena, "%s is this very folder; nothing to send", sender->folder);
    bool is_dry_run = sender->manifest->is_dry_run;
    long count = (long)sender->wanted_count;
    long extra = (long)sender->deleted_count;
    SCOPED_BUF text = {0};
    if (count + extra == 0)
        buf_printf(&text, "%s is up to date", sender->folder);
    else
        buf_printf(&text, "%s %ld file%s (%s) to %s", is_dry_run ? "would send" : "sent", count,
                   text_plural(count), text_from_bytes(total_size(sender)).text, sender->folder);
    if (extra > 0)
        buf_printf(&text, ", and %s %ld", is_dry_run ? "delete" : "deleted", extra);
    if (sender->used_count > 0)
        buf_printf(&text, "; spared %zu that a running job may be using", sender->used_count);
    return arena_copy_buf(arena, &text);
}

static void append_line(struct buf *text, const char *verb, const char *path)
{
    bool is_plain = true;
    for (const char *c = path; *c; c++)
        is_plain &= (unsigned char)*c >= ' ' && *c != '"';
    buf_printf(text, "  %s ", verb);
    if (is_plain)
        buf_puts(text, path);
    else
        escape_json(text, path);
    buf_putc(text, '\n');
}

const char *summary_changes(struct arena *arena, const struct sender *sender)
{
    SCOPED_BUF text = {0};
    for (size_t i = 0; i < sender->extra.count; i++)
        append_line(&text, "delete", sender->extra.items[i]);
    for (size_t i = 0; i < sender->wanted_count; i++)
        append_line(&text, "send", sender->wanted[i]->path);
    return arena_copy_buf(arena, &text);
}

static int largest_first(const void *a, const void *b)
{
    uint64_t first = ((const struct entry *)a)->size;
    uint64_t second = ((const struct entry *)b)->size;
    return (first < second) - (first > second);
}

const char *summary_warning(struct arena *arena, const struct sender *sender)
{
    if (total_size(sender) <= HUGE_SIZE)
        return NULL;
    struct entry *sorted = arena_array(arena, sender->wanted_count, sizeof *sorted);
    for (size_t i = 0; i < sender->wanted_count; i++)
        sorted[i] = *sender->wanted[i];
    qsort(sorted, sender->wanted_count, sizeof *sorted, largest_first);
    SCOPED_BUF text = {0};
    buf_printf(&text, "there is %s to send to one host; the largest files are",
               text_from_bytes(total_size(sender)).text);
    for (size_t i = 0; i < sender->wanted_count && i < NAMED_FILES; i++)
        buf_printf(&text, "%s %s (%s)", i ? "," : "", sorted[i].path,
                   text_from_bytes((int64_t)sorted[i].size).text);
    buf_puts(&text, ". List in " IGNORE_FILE " what the hosts do not need");
    return arena_copy_buf(arena, &text);
}
