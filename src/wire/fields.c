#include "wire/fields.h"

#include <stdio.h>

enum { MIN_FIELD_SIZE = 4 };

#define AT(type, base, offset) (*(type *)(void *)((char *)(base) + (offset)))

/* `previous` is the item before it in a list, or NULL. Variables that they share travel once. */
static struct env previous_env(const void *previous, const struct field *field)
{
    return previous ? AT(struct env, previous, field->offset) : (struct env){0};
}

static void put_numbers(struct buf *out, struct numbers list)
{
    wire_put_u32(out, (uint32_t)list.count);
    for (size_t i = 0; i < list.count; i++)
        wire_put_u32(out, (uint32_t)list.at[i]);
}

static void put_struct(struct buf *out, const struct field *table, const void *value,
                       const void *previous);

static void put_list(struct buf *out, const struct field *field, const char *items, size_t count)
{
    wire_put_u32(out, (uint32_t)count);
    for (size_t i = 0; i < count; i++)
        put_struct(out, field->fields, items + i * field->size,
                   i ? items + (i - 1) * field->size : NULL);
}

static void put_struct(struct buf *out, const struct field *table, const void *value,
                       const void *previous)
{
    for (const struct field *field = table; field->type != FIELD_END; field++) {
        const void *member = (const char *)value + field->offset;
        switch (field->type) {
        case FIELD_BOOL:
            wire_put_u32(out, *(const bool *)member);
            break;
        case FIELD_INT:
            wire_put_u32(out, *(const uint32_t *)member);
            break;
        case FIELD_WIDE:
            wire_put_u64(out, *(const uint64_t *)member);
            break;
        case FIELD_OPTIONAL:
        case FIELD_TEXT:
            wire_put_optional(out, *(const char *const *)member);
            break;
        case FIELD_CHARS:
            wire_put_string(out, member);
            break;
        case FIELD_STRINGS:
            wire_put_strings(out, *(const struct strings *)member);
            break;
        case FIELD_NUMBERS:
            put_numbers(out, *(const struct numbers *)member);
            break;
        case FIELD_ENV:
            wire_put_env(out, *(const struct env *)member, previous_env(previous, field));
            break;
        case FIELD_STRUCT:
            put_struct(out, field->fields, member, NULL);
            break;
        case FIELD_LIST:
            put_list(out, field, *(const char *const *)member,
                     AT(size_t, value, field->count_offset));
            break;
        case FIELD_END:
            break;
        }
    }
}

void wire_put_fields(struct buf *out, const struct field *table, const void *value)
{
    put_struct(out, table, value, NULL);
}

static uint32_t take_int(struct frame *frame, const struct field *field)
{
    uint32_t number = frame_u32(frame);
    bool fits = field->max == 0 || (number >= field->min && number <= field->max);
    frame->malformed |= !fits;
    return fits ? number : field->min;
}

static struct numbers take_numbers(struct arena *arena, struct frame *frame)
{
    struct numbers list = {0};
    for (size_t left = frame_count(frame, MIN_FIELD_SIZE); left > 0; left--)
        numbers_push(arena, &list, (int)frame_u32(frame));
    return list;
}

static void take_struct(struct arena *arena, struct frame *frame, const struct field *table,
                        void *value, const void *previous);

static char *take_list(struct arena *arena, struct frame *frame, const struct field *field,
                       size_t *count)
{
    size_t least = 0;
    for (const struct field *each = field->fields; each->type != FIELD_END; each++)
        least += MIN_FIELD_SIZE;
    *count = frame_count(frame, least);
    char *items = arena_array(arena, *count, field->size);
    for (size_t i = 0; i < *count; i++)
        take_struct(arena, frame, field->fields, items + i * field->size,
                    i ? items + (i - 1) * field->size : NULL);
    return items;
}

static void take_struct(struct arena *arena, struct frame *frame, const struct field *table,
                        void *value, const void *previous)
{
    for (const struct field *field = table; field->type != FIELD_END; field++) {
        void *member = (char *)value + field->offset;
        switch (field->type) {
        case FIELD_BOOL:
            *(bool *)member = frame_u32(frame);
            break;
        case FIELD_INT:
            *(uint32_t *)member = take_int(frame, field);
            break;
        case FIELD_WIDE:
            *(uint64_t *)member = frame_u64(frame);
            break;
        case FIELD_OPTIONAL:
            *(const char **)member = frame_optional(arena, frame);
            break;
        case FIELD_TEXT:
            *(const char **)member = arena_strdup(arena, frame_string(frame));
            break;
        case FIELD_CHARS:
            snprintf(member, field->size, "%s", frame_string(frame));
            break;
        case FIELD_STRINGS:
            *(struct strings *)member = frame_strings(arena, frame);
            break;
        case FIELD_NUMBERS:
            *(struct numbers *)member = take_numbers(arena, frame);
            break;
        case FIELD_ENV:
            *(struct env *)member = frame_env(arena, frame, previous_env(previous, field));
            break;
        case FIELD_STRUCT:
            take_struct(arena, frame, field->fields, member, NULL);
            break;
        case FIELD_LIST:
            *(char **)member =
                take_list(arena, frame, field, &AT(size_t, value, field->count_offset));
            break;
        case FIELD_END:
            break;
        }
    }
}

void frame_fields(struct arena *arena, struct frame *frame, const struct field *table, void *value)
{
    take_struct(arena, frame, table, value, NULL);
}
