/* Structs on the wire. One table describes a struct for both directions, so they cannot drift. */
#pragma once

#include "base/numbers.h"
#include "wire/lists.h"

enum field_type {
    FIELD_END,
    FIELD_BOOL,
    FIELD_INT,
    FIELD_WIDE,     /* 64 bits */
    FIELD_OPTIONAL, /* text that arrives as NULL if it is empty */
    FIELD_TEXT,     /* and text that never does */
    FIELD_CHARS,    /* an array of `size` */
    FIELD_STRINGS,
    FIELD_NUMBERS,
    FIELD_ENV,
    FIELD_STRUCT, /* described by `fields` */
    FIELD_LIST,   /* a pointer to such structs, each of `size`, with a size_t at `count_offset` */
};

struct field {
    enum field_type type;
    size_t offset;
    const struct field *fields;
    size_t size;
    size_t count_offset;
    uint32_t min; /* a number outside these makes the frame malformed, unless `max` is 0 */
    uint32_t max;
};

#define FIELD_MEMBER(owner, member) (((struct owner *)0)->member)
#define FIELD_TYPE(value)                                                                          \
    _Generic(value,                                                                                \
        bool: FIELD_BOOL,                                                                          \
        int: FIELD_INT,                                                                            \
        unsigned: FIELD_INT,                                                                       \
        int64_t: FIELD_WIDE,                                                                       \
        uint64_t: FIELD_WIDE,                                                                      \
        const char *: FIELD_OPTIONAL,                                                              \
        char *: FIELD_CHARS,                                                                       \
        struct strings: FIELD_STRINGS,                                                             \
        struct numbers: FIELD_NUMBERS,                                                             \
        struct env: FIELD_ENV)

/* The rows of a table, which ends with a zeroed one. */
#define FIELD(owner, member)                                                                       \
    .type = FIELD_TYPE(FIELD_MEMBER(owner, member)), .offset = offsetof(struct owner, member),     \
    .size = sizeof(__typeof__(FIELD_MEMBER(owner, member)))
#define TEXT_FIELD(owner, member) .type = FIELD_TEXT, .offset = offsetof(struct owner, member)
#define STRUCT_FIELD(owner, member, table)                                                         \
    .type = FIELD_STRUCT, .offset = offsetof(struct owner, member), .fields = (table)
#define LIST_FIELD(owner, items, count, table)                                                     \
    .type = FIELD_LIST, .offset = offsetof(struct owner, items), .fields = (table),                \
    .size = sizeof *FIELD_MEMBER(owner, items), .count_offset = offsetof(struct owner, count)

void wire_put_fields(struct buf *out, const struct field *table, const void *value);

/* Leaves alone the members that the table lacks. */
void frame_fields(struct arena *arena, struct frame *frame, const struct field *table, void *value);
