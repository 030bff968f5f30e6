#include "virtual/inject/fault_spec.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_DELAY_SECONDS = 86400, WORKER_LIMIT = 1 << 16 };

static int read_kind(const char *word, struct fault_spec *spec, struct error *err)
{
    static const char *const KINDS[] = {[FAULT_LOSE] = "lose",
                                        [FAULT_STALL] = "stall",
                                        [FAULT_PREEMPT] = "preempt",
                                        [FAULT_MAINTENANCE] = "maintenance"};
    for (size_t i = 0; i < COUNT_OF(KINDS); i++) {
        if (text_equal(word, KINDS[i])) {
            spec->kind = (enum fault_kind)i;
            return 0;
        }
    }
    return error_usage(err, "the fault is lose, stall, preempt or maintenance, not '%s'", word);
}

/* The job may have only some of a slice's hosts. */
static int read_slices(struct arena *arena, const char *text, struct numbers known, int per_slice,
                       struct fault_spec *spec, struct error *err)
{
    struct numbers slices = {0};
    if (!numbers_parse(arena, text, WORKER_LIMIT, &slices))
        return error_usage(err, "slices are named as in slice1 or slice0,2-3, not 'slice%s'", text);
    for (size_t i = 0; i < slices.count; i++) {
        size_t before = spec->workers.count;
        for (size_t k = 0; k < known.count; k++) {
            if (known.at[k] / per_slice == slices.at[i])
                numbers_push(arena, &spec->workers, known.at[k]);
        }
        if (spec->workers.count == before)
            return error_usage(err, "the job has no slice %d", slices.at[i]);
    }
    return 0;
}

static int read_workers(struct arena *arena, const char *text, struct numbers known, int per_slice,
                        struct fault_spec *spec, struct error *err)
{
    const char *slices = text_after(text, "slice");
    if (slices)
        return read_slices(arena, slices, known, per_slice, spec, err);
    if (!numbers_parse(arena, text, WORKER_LIMIT, &spec->workers))
        return error_usage(err, "workers are numbers such as 1 or 0,2-3, not '%s'", text);
    for (size_t i = 0; i < spec->workers.count; i++) {
        if (numbers_find(known, spec->workers.at[i]) < 0) {
            return error_usage(err, "the job has no worker %d, only %s", spec->workers.at[i],
                               numbers_format(arena, known));
        }
    }
    return 0;
}

/* Words that strtod would take, such as "nan", are output to wait for. */
static int read_trigger(const char *text, struct fault_spec *spec, struct error *err)
{
    if (!*text)
        return error_usage(err, "it needs seconds or a text after the @");
    size_t size = strspn(text, "-.0123456789");
    bool is_number = strcspn(text, "0123456789") < size;
    if (is_number && strings_contain(STRINGS("ms", "m", "min", "h"), text + size))
        return error_usage(err, "the time is in seconds, not '%s'", text);
    bool is_time = is_number && (!text[size] || text_equal(text + size, "s"));
    if (!is_time) {
        spec->cue = text;
        return 0;
    }
    char *end;
    double seconds = strtod(text, &end);
    if (end != text + size || seconds < 0 || seconds > MAX_DELAY_SECONDS)
        return error_usage(err, "the time is 0 to %d seconds, not '%s'", MAX_DELAY_SECONDS, text);
    spec->delay_ms = (uint64_t)(seconds * 1000);
    return 0;
}

static int read_parts(struct arena *arena, const char *text, struct numbers workers, int per_slice,
                      struct fault_spec *spec, struct error *err)
{
    const char *colon = strchr(text, ':');
    const char *at = strchr(text, '@');
    if (!colon || !at || at < colon)
        return error_usage(err, "it is not FAULT:WORKER@WHEN");
    const char *named = arena_strndup(arena, colon + 1, (size_t)(at - colon - 1));
    if (read_kind(arena_strndup(arena, text, (size_t)(colon - text)), spec, err) < 0 ||
        read_workers(arena, named, workers, per_slice, spec, err) < 0)
        return -1;
    return read_trigger(at + 1, spec, err);
}

int fault_spec_parse(struct arena *arena, const char *text, struct numbers workers, int per_slice,
                     struct fault_spec *spec, struct error *err)
{
    *spec = (struct fault_spec){0};
    if (read_parts(arena, text, workers, per_slice, spec, err) == 0)
        return 0;
    error_context(err, "--inject '%s'", text);
    return error_hint(err, "lose:%d@5 acts after 5 s, and 'preempt:%d@step 20' on that output",
                      workers.at[0], workers.at[0]);
}
