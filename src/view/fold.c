#include "view/fold.h"

#include "view/lines.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { HOLD_MS = 5000, MAX_HELD = 16 << 20, STREAMS = 2 };

struct held {
    struct lines lines;
    struct buf text; /* whole lines */
};

struct fold {
    struct console *console;
    size_t hosts;
    struct held *streams[STREAMS]; /* standard output and error, by host */
    struct numbers workers;
    size_t size;
    struct watch *timer;
};

static bool is_same(const struct buf *a, const struct buf *b)
{
    return a->size == b->size && memcmp(a->data, b->data, a->size) == 0;
}

static void print_group(struct fold *fold, struct held *held, size_t first, int fd)
{
    SCOPED_ARENA arena = {0};
    struct numbers workers = {0};
    numbers_push(&arena, &workers, fold->workers.at[first]);
    for (size_t host = first + 1; host < fold->hosts; host++) {
        if (is_same(&held[first].text, &held[host].text)) {
            numbers_push(&arena, &workers, fold->workers.at[host]);
            buf_free(&held[host].text);
        }
    }
    SCOPED_BUF out = {0};
    struct lines lines = {0};
    lines_add(&lines, held[first].text.data, held[first].text.size,
              arena_printf(&arena, "[w%s] ", numbers_format(&arena, workers)), &out);
    console_print(fold->console, fd, &out);
    buf_free(&held[first].text);
}

static void print_held(struct fold *fold)
{
    for (int stream = 0; stream < STREAMS; stream++) {
        for (size_t host = 0; host < fold->hosts; host++) {
            if (fold->streams[stream][host].text.size > 0)
                print_group(fold, fold->streams[stream], host, STDOUT_FILENO + stream);
        }
    }
    fold->size = 0;
    watch_stop(&fold->timer);
}

static void on_hold_over(void *context)
{
    struct fold *fold = context;
    for (size_t i = 0; i < STREAMS * fold->hosts; i++) {
        struct held *held = &fold->streams[i % STREAMS][i / STREAMS];
        if (held->lines.has_bar_changed && lines_append_bar(&held->lines, "", &held->text))
            buf_putc(&held->text, '\n');
        held->lines.has_bar_changed = false;
    }
    print_held(fold);
}

struct fold *fold_open(struct console *console, struct numbers workers)
{
    size_t hosts = workers.count;
    struct fold *fold = or_abort(malloc(sizeof *fold));
    *fold = (struct fold){.console = console, .hosts = hosts, .workers = workers};
    for (int stream = 0; stream < STREAMS; stream++)
        fold->streams[stream] = or_abort(calloc(hosts, sizeof(struct held)));
    return fold;
}

void fold_add(struct fold *fold, size_t host, int fd, const char *bytes, size_t size)
{
    struct held *held = &fold->streams[fd == STDERR_FILENO][host];
    lines_add(&held->lines, bytes, size, "", &held->text);
    fold->size += size;
    if (fold->size > MAX_HELD)
        print_held(fold);
    else if (!fold->timer)
        fold->timer = watch_timer(HOLD_MS, on_hold_over, fold);
}

void fold_finish(struct fold *fold)
{
    for (int stream = 0; stream < STREAMS; stream++) {
        for (size_t host = 0; host < fold->hosts; host++) {
            struct held *held = &fold->streams[stream][host];
            lines_finish(&held->lines, "", &held->text);
        }
    }
    print_held(fold);
}

void fold_close(struct fold *fold)
{
    if (!fold)
        return;
    for (int stream = 0; stream < STREAMS; stream++)
        free(fold->streams[stream]);
    free(fold);
}
