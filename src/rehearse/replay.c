#include "rehearse/replay.h"

#include "base/file.h"
#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const size_t MAX_FILE_BYTES = (size_t)2 << 30; /* a protocol buffer can be no larger */

struct event {
    enum { COMPILE, LAUNCH } kind;
    const char *id;
    double live;
    bool is_in_step;
};

struct events {
    struct event *at;
    size_t count;
};

static bool take_bytes(char **rest, double *bytes)
{
    const char *word = strsep(rest, " ");
    int64_t value;
    if (!word || !text_to_bytes(word, &value))
        return false;
    *bytes = (double)value;
    return true;
}

static bool read_line(struct arena *arena, char *rest, bool is_in_step, struct replay *replay,
                      struct events *events)
{
    const char *verb = strsep(&rest, " ");
    double bytes;
    if (text_equal(verb, "read") || text_equal(verb, "write")) {
        if (!take_bytes(&rest, &bytes))
            return false;
        replay->copied_bytes += is_in_step ? bytes : 0;
        replay->reads += is_in_step && text_equal(verb, "read");
        return true;
    }
    bool is_launch = text_equal(verb, "launch");
    if (!is_launch && !text_equal(verb, "compile"))
        return true; /* it is for the launcher */
    struct event event = {is_launch ? LAUNCH : COMPILE, strsep(&rest, " "), 0, is_in_step};
    if (!event.id || (is_launch && !(take_bytes(&rest, &event.live) && take_bytes(&rest, &bytes))))
        return false;
    if (is_launch)
        replay->pinned_bytes = fmax(replay->pinned_bytes, bytes);
    events->at = arena_grow(arena, events->at, events->count, sizeof event);
    events->at[events->count++] = event;
    return true;
}

static const struct program *load_program(struct arena *arena, const char *folder, const char *id,
                                          const struct hardware *hardware, struct error *err)
{
    const char *path = arena_printf(arena, "%s/programs/%s.pb", folder, id);
    SCOPED_BUF file = {0};
    if (file_read(path, MAX_FILE_BYTES, &file, err) < 0)
        return NULL;
    struct proto bytes = {memcpy(arena_array(arena, file.size, 1), buf_text(&file), file.size),
                          file.size};
    const struct program *program = program_analyse(arena, hardware, bytes, err);
    if (!program)
        error_context(err, "cannot analyse the program %s", path);
    return program;
}

static int compare_ids(const void *a, const void *b)
{
    return strcmp(((const struct event *)a)->id, ((const struct event *)b)->id);
}

/* Sums up the events from `first` on that name one program. Returns how many they are. */
static size_t sum_up(struct events events, size_t first, struct replay *replay,
                     struct launched *launched)
{
    const struct event *event = events.at + first;
    for (; event < events.at + events.count && !compare_ids(event, events.at + first); event++) {
        if (event->kind == COMPILE) {
            launched->step_compiles += event->is_in_step && replay->repeats;
            continue;
        }
        launched->most_live = fmax(launched->most_live, event->live);
        launched->step_launches += event->is_in_step;
        /* Without a step, the least would be the nothing that a script starts with. */
        bool is_nearer = replay->repeats ? event->live < replay->resident_bytes
                                         : event->live > replay->resident_bytes;
        if (event->is_in_step && (replay->launches++ == 0 || is_nearer))
            replay->resident_bytes = event->live;
    }
    return (size_t)(event - events.at) - first;
}

static int load_programs(struct arena *arena, const char *folder, struct events events,
                         struct replay *replay, struct error *err)
{
    if (events.count)
        qsort(events.at, events.count, sizeof *events.at, compare_ids);
    for (size_t i = 0; i < events.count;) {
        struct launched launched = {.most_live = -1};
        const char *id = events.at[i].id;
        i += sum_up(events, i, replay, &launched);
        if (launched.most_live < 0)
            continue;
        launched.program = load_program(arena, folder, id, &replay->hardware, err);
        if (!launched.program)
            return -1;
        replay->programs =
            arena_grow(arena, replay->programs, replay->program_count, sizeof launched);
        replay->programs[replay->program_count++] = launched;
    }
    return 0;
}

int replay_read(struct arena *arena, const struct rehearsal *rehearsal, struct replay *replay,
                struct error *err)
{
    *replay = (struct replay){.hardware = {rehearsal->shape, rehearsal->slices},
                              .repeats = rehearsal->step_end > 0};
    const char *path = arena_printf(arena, "%s/events", rehearsal->folder);
    SCOPED_BUF text = {0};
    if (file_is_regular(path) && file_read(path, MAX_FILE_BYTES, &text, err) < 0)
        return -1;
    struct events events = {0};
    char *rest = text.data;
    /* A last line without its end was being written when the job stopped. */
    for (size_t line = 0; rest && strchr(rest, '\n'); line++) {
        bool is_in_step =
            !replay->repeats || (rehearsal->step_start <= line && line < rehearsal->step_end);
        if (!read_line(arena, strsep(&rest, "\n"), is_in_step, replay, &events))
            return error_set(err, "%s:%zu: the line is damaged", path, line + 1);
    }
    if (load_programs(arena, rehearsal->folder, events, replay, err) < 0)
        return -1;
    if (replay->launches > 0)
        return 0;
    error_set(err, "the script ran no program on the TPU, so there is nothing to report");
    return error_hint(err, "check that it puts its model and data on the TPU's devices");
}
