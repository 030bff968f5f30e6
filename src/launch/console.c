#include "launch/console.h"

#include "base/text.h"
#include "launch/lines.h"

#include <stdlib.h>
#include <unistd.h>

enum { REDRAW_MS = 100, BAR_LINE_MS = 5000, MAX_LIVE_BARS = 8, STREAMS = 2 };

#define ERASE_LINE "\r\x1b[K"
#define LINE_UP "\x1b[A"
#define WRAP_OFF "\x1b[?7l"
#define WRAP_ON "\x1b[?7h"

struct stream {
    struct lines lines;
    uint64_t next_bar_line_ms;
};

struct console {
    struct printer *printer;
    const char *const *labels;
    struct stream *streams; /* each source's standard output, then its standard error */
    size_t count;
    struct buf text;

    bool is_terminal;
    int drawn_bars;
    bool is_in_raw_line; /* an unlabelled source has left the cursor in mid-line */
    struct watch *timer; /* runs while there are bars */
};

void console_erase_bars(struct console *console)
{
    SCOPED_BUF codes = {0};
    for (; console->drawn_bars > 0; console->drawn_bars--)
        buf_puts(&codes, LINE_UP ERASE_LINE);
    printer_write(console->printer, STDERR_FILENO, &codes);
}

void console_print(struct console *console, int fd, struct buf *text)
{
    if (text->size == 0)
        return;
    console_erase_bars(console);
    printer_write(console->printer, fd, text);
}

static int fd_of(size_t stream)
{
    return stream % STREAMS ? STDERR_FILENO : STDOUT_FILENO;
}

static void draw_bars(struct console *console)
{
    console_erase_bars(console);
    buf_puts(&console->text, WRAP_OFF);
    for (size_t i = 0; i < console->count * STREAMS && console->drawn_bars < MAX_LIVE_BARS; i++) {
        if (lines_append_bar(&console->streams[i].lines, console->labels[i / STREAMS],
                             &console->text)) {
            buf_putc(&console->text, '\n');
            console->drawn_bars++;
        }
    }
    buf_puts(&console->text, WRAP_ON);
    printer_write(console->printer, STDERR_FILENO, &console->text);
}

static void print_bar_lines(struct console *console)
{
    uint64_t now = loop_now_ms();
    for (size_t i = 0; i < console->count * STREAMS; i++) {
        struct stream *stream = &console->streams[i];
        if (!stream->lines.has_bar_changed || now < stream->next_bar_line_ms ||
            !lines_append_bar(&stream->lines, console->labels[i / STREAMS], &console->text))
            continue;
        buf_putc(&console->text, '\n');
        console_print(console, fd_of(i), &console->text);
        stream->lines.has_bar_changed = false;
        stream->next_bar_line_ms = now + BAR_LINE_MS;
    }
}

static void on_timer(void *context)
{
    struct console *console = context;
    if (printer_backlog(console->printer) > 0)
        return;
    if (console->is_terminal)
        draw_bars(console);
    else
        print_bar_lines(console);
    for (size_t i = 0; i < console->count * STREAMS; i++) {
        if (console->streams[i].lines.is_bar)
            return;
    }
    watch_stop(&console->timer);
}

struct console *console_open(struct printer *printer, const char *const *labels, size_t count)
{
    struct console *console = or_abort(malloc(sizeof *console));
    *console =
        (struct console){.printer = printer,
                         .labels = labels,
                         .streams = or_abort(calloc(count * STREAMS + 1, sizeof *console->streams)),
                         .count = count,
                         /* With `| tee`, lines reach the screen late, and would tear the bars. */
                         .is_terminal = isatty(STDOUT_FILENO) && isatty(STDERR_FILENO) &&
                                        !text_equal(getenv("TERM"), "dumb")};
    return console;
}

void console_add(struct console *console, size_t source, int fd, const char *bytes, size_t size)
{
    struct lines *lines = &console->streams[source * STREAMS + (fd == STDERR_FILENO)].lines;
    if (console->labels[source]) {
        lines_add(lines, bytes, size, console->labels[source], &console->text);
    } else if (size > 0) {
        buf_append(&console->text, bytes, size);
        if (fd == STDERR_FILENO || console->is_terminal)
            console->is_in_raw_line = bytes[size - 1] != '\n';
    }
    console_print(console, fd, &console->text);
    if (lines->is_bar && !console->timer)
        console->timer = watch_timer(REDRAW_MS, on_timer, console);
}

void console_flush(struct console *console, size_t source)
{
    for (size_t i = source * STREAMS; i < (source + 1) * STREAMS; i++) {
        lines_finish(&console->streams[i].lines, console->labels[source], &console->text);
        console_print(console, fd_of(i), &console->text);
    }
}

void console_say(struct console *console, const char *format, ...)
{
    buf_puts(&console->text, console->is_in_raw_line ? "\nslicerun: " : "slicerun: ");
    console->is_in_raw_line = false;
    va_list args;
    va_start(args, format);
    buf_vprintf(&console->text, format, args);
    va_end(args);
    buf_putc(&console->text, '\n');
    console_print(console, STDERR_FILENO, &console->text);
}

void console_close(struct console *console)
{
    watch_stop(&console->timer);
    buf_free(&console->text);
    free(console->streams);
    free(console);
}
