#include "base/text_file.h"

#include "base/decode.h"
#include "base/file.h"

#include <string.h>

enum { MAX_SIZE = 1 << 20 };

int text_file_read(struct arena *arena, const char *path, struct strings *lines, struct error *err)
{
    SCOPED_BUF bytes = {0};
    if (file_read(path, MAX_SIZE, &bytes, err) < 0) {
        return error_mark(err, ERROR_USAGE);
    }
    SCOPED_BUF text = {0};
    if (!decode_text(buf_text(&bytes), bytes.size, &text)) {
        error_usage(err, "%s is not text in UTF-8 or UTF-16", path);
        return error_hint(err, "save it as plain text in UTF-8");
    }
    *lines = (struct strings){0};
    for (char *rest = arena_copy_buf(arena, &text); rest;)
        strings_push(arena, lines, strsep(&rest, "\n"));
    return 0;
}
