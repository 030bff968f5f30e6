#include "cli/text_file.h"

#include "base/file.h"
#include "base/text.h"

#include <string.h>

enum { MAX_SIZE = 1 << 20 };

int text_file_read(struct arena *arena, const char *path, struct strings *lines, struct error *err)
{
    SCOPED_BUF bytes = {0};
    if (file_read(path, MAX_SIZE, &bytes, err) < 0) {
        err->is_usage = true;
        return -1;
    }
    char *text = arena_copy_buf(arena, &bytes);
    if (strlen(text) != bytes.size) {
        error_usage(err, "%s is UTF-16, or not text at all", path);
        return error_hint(err, "save it as UTF-8");
    }
    const char *after_mark = text_after(text, "\xef\xbb\xbf");
    *lines = strings_split(arena, after_mark ? after_mark : text, strchr(text, '\n') ? '\n' : '\r');
    for (size_t i = 0; i < lines->count; i++) {
        if (*lines->items[i] == '#')
            lines->items[i] = "";
    }
    return 0;
}
