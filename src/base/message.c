#include "base/message.h"

#include "base/escape.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/secret.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

enum { REMEMBERED = 256 };

static uint64_t said[REMEMBERED];
static size_t said_count;
static bool skips_repeats;

void say_nothing_twice(bool is_on)
{
    skips_repeats = is_on;
}

/* The first lines are the ones to keep, since they come from preparing the job. */
static bool is_repeat(const struct buf *line)
{
    uint64_t hash = hash_bytes(HASH_START, line->data, line->size);
    for (size_t i = 0; i < said_count; i++) {
        if (said[i] == hash)
            return true;
    }
    if (said_count < REMEMBERED)
        said[said_count++] = hash;
    return false;
}

void message_format(struct buf *out, const char *format, va_list args)
{
    SCOPED_BUF text = {0};
    SCOPED_BUF masked = {0};
    buf_vprintf(&text, format, args);
    secret_mask_message(&masked, buf_text(&text));
    escape_lines(out, buf_text(&masked), masked.size);
}

void say(const char *format, ...)
{
    SCOPED_BUF line = {0};
    buf_puts(&line, "slicerun: ");
    va_list args;
    va_start(args, format);
    message_format(&line, format, args);
    va_end(args);
    buf_putc(&line, '\n');
    if (!is_repeat(&line) || !skips_repeats)
        fd_write_all(STDERR_FILENO, line.data, line.size);
}

void say_error(const struct error *err)
{
    say("error: %s", err->message);
    if (*err->hint)
        say("hint: %s", err->hint);
}

int print(const struct buf *text, struct error *err)
{
    SCOPED_BUF escaped = {.failed = text->failed};
    escape_lines(&escaped, buf_text(text), text->size);
    return print_exactly(&escaped, err);
}

int print_exactly(const struct buf *text, struct error *err)
{
    if (text->failed)
        return error_set(err, "out of memory");
    if (fd_write_all(STDOUT_FILENO, text->data, text->size) == 0)
        return 0;
    if (errno == EAGAIN)
        return error_set(err, "cannot write standard output: it is full, and set not to block");
    return errno == EPIPE ? EXIT_SIGNAL_BASE + SIGPIPE
                          : error_errno(err, "cannot write standard output");
}
