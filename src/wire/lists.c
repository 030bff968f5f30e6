#include "wire/lists.h"

#include "base/text.h"

#include <string.h>

enum { MIN_STRING_SIZE = 5 };

void wire_put_optional(struct buf *out, const char *text)
{
    wire_put_string(out, text ? text : "");
}

const char *frame_optional(struct arena *arena, struct frame *frame)
{
    const char *text = frame_string(frame);
    return *text ? arena_strdup(arena, text) : NULL;
}

void wire_put_strings(struct buf *out, struct strings list)
{
    wire_put_u32(out, (uint32_t)list.count);
    for (size_t i = 0; i < list.count; i++)
        wire_put_string(out, list.items[i]);
}

struct strings frame_strings(struct arena *arena, struct frame *frame)
{
    struct strings list = {0};
    for (size_t left = frame_count(frame, MIN_STRING_SIZE); left > 0; left--)
        strings_push(arena, &list, arena_strdup(arena, frame_string(frame)));
    return list;
}

static bool is_same(const struct env_var *a, const struct env_var *b)
{
    return text_equal(a->name, b->name) && text_equal(a->value, b->value);
}

void wire_put_env(struct buf *out, struct env env, struct env previous)
{
    SCOPED_ARENA arena = {0};
    wire_put_u32(out, (uint32_t)env.count);
    for (size_t i = 0; i < env.count; i++) {
        const struct env_var *var = &env.vars[i];
        if (i < previous.count && is_same(var, &previous.vars[i]))
            wire_put_string(out, "");
        else if (var->value)
            wire_put_string(out, arena_printf(&arena, "%s=%s", var->name, var->value));
        else
            wire_put_string(out, var->name);
    }
}

struct env frame_env(struct arena *arena, struct frame *frame, struct env previous)
{
    struct env env = {0};
    struct strings edits = frame_strings(arena, frame);
    for (size_t i = 0; i < edits.count; i++) {
        const char *edit = edits.items[i];
        size_t size = strcspn(edit, "=");
        const char *value = edit[size] ? edit + size + 1 : NULL;
        if (*edit)
            env_set(arena, &env, arena_strndup(arena, edit, size), value);
        else if (i < previous.count)
            env_set(arena, &env, previous.vars[i].name, previous.vars[i].value);
        else
            frame->malformed = true;
    }
    return env;
}
